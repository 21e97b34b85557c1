/* Merges the CPUs' tables while they may still be written, and finds names for what is in them. */
#include <asm/setup.h>
#include <lego/mm.h>
#include <lego/smp.h>
#include <lego/symbols.h>
#include <lib/sort.h>

#include "lockstat.h"

const char *const lockstat_type_names[NR_LOCK_TYPES] = {
	[LOCK_SPIN] = "spinlock",
	[LOCK_MUTEX] = "mutex",
	[LOCK_READ] = "rwlock:R",
	[LOCK_WRITE] = "rwlock:W",
};

/* A value that is added meanwhile can be in some of the figures, and not yet in the count. */
static void reconcile(struct lockstat_figures *figures)
{
	if (figures->count && figures->total / figures->count >= figures->max)
		figures->total = figures->count * figures->max;
	figures->total = max(figures->total, figures->max);
}

void lockstat_copy_row(struct lockstat_row *copy, const struct lockstat_row *row)
{
	*copy = *row;
	barrier();
	reconcile(&copy->hold);
	reconcile(&copy->wait);
	reconcile(&copy->spins);
	reconcile(&copy->blocking);
}

static void merge_figures(struct lockstat_figures *sum, const struct lockstat_figures *figures)
{
	if (!figures->count)
		return;
	sum->min = sum->count ? min(sum->min, figures->min) : figures->min;
	sum->max = max(sum->max, figures->max);
	sum->total += figures->total;
	sum->count += figures->count;
}

void lockstat_merge_row(struct lockstat_row *sum, const struct lockstat_row *row)
{
	sum->several |= row->several || row->lock != sum->lock;
	if (row->first_seen < sum->first_seen) {
		sum->first_seen = row->first_seen;
		sum->lock = row->lock;
	}
	sum->uncontended += row->uncontended;
	sum->tries += row->tries;
	sum->sleeps += row->sleeps;
	sum->rpc_holds += row->rpc_holds;
	merge_figures(&sum->hold, &row->hold);
	merge_figures(&sum->wait, &row->wait);
	merge_figures(&sum->spins, &row->spins);
	merge_figures(&sum->blocking, &row->blocking);
}

static void finish_figures(struct lockstat_figures *figures, bool to_ns)
{
	if (!figures->count)
		*figures = (struct lockstat_figures){ 0 };
	else if (to_ns)
		*figures = (struct lockstat_figures){ figures->count, ticks_to_ns(figures->total),
						      ticks_to_ns(figures->min),
						      ticks_to_ns(figures->max) };
}

static int by_key(const void *a, const void *b)
{
	const struct lockstat_row *left = a, *right = b;

	return COMPARE(left->key, right->key);
}

static int by_falling_waits(const void *a, const void *b)
{
	const struct lockstat_row *left = a, *right = b;

	return COMPARE(right->wait.count, left->wait.count)	      ?:
		       COMPARE(right->uncontended, left->uncontended) ?:
									by_key(a, b);
}

/* Copies at most `room` rows, and returns how many there are. */
static size_t copy_rows(enum lockstat_view view, struct lockstat_merged *merged, size_t room)
{
	const struct lockstat_context *context;
	size_t count = 0;
	int cpu;

	merged->lost = 0;
	for_each_lockstat_context(context, cpu) {
		const struct lockstat_table *table = &context->tables[view];

		for (u64 index = 0; table->rows && index <= table->mask; index++)
			if (__atomic_load_n(&table->rows[index].key, __ATOMIC_ACQUIRE) &&
			    count++ < room)
				lockstat_copy_row(&merged->rows[count - 1], &table->rows[index]);
		merged->lost += READ_ONCE(table->lost);
	}
	return count;
}

static bool merge_view(enum lockstat_view view, struct lockstat_merged *merged)
{
	size_t copied, room = 0;

	/* Rows can appear meanwhile, if only for the allocator's lock. */
	while ((copied = copy_rows(view, merged, room)) > room) {
		room = copied + copied / 4 + 16;
		kfree(merged->rows);
		merged->rows = kmalloc(room * sizeof(*merged->rows));
		if (!merged->rows)
			return false;
	}
	sort(merged->rows, copied, sizeof(*merged->rows), by_key);
	for (size_t index = 0; index < copied; index++) {
		if (merged->count && merged->rows[merged->count - 1].key == merged->rows[index].key)
			lockstat_merge_row(&merged->rows[merged->count - 1], &merged->rows[index]);
		else
			merged->rows[merged->count++] = merged->rows[index];
	}
	for (size_t index = 0; index < merged->count; index++) {
		finish_figures(&merged->rows[index].hold, false);
		finish_figures(&merged->rows[index].spins, false);
		finish_figures(&merged->rows[index].wait, true);
		finish_figures(&merged->rows[index].blocking, true);
	}
	sort(merged->rows, merged->count, sizeof(*merged->rows), by_falling_waits);
	return true;
}

int lockstat_snapshot_take(struct output *out, struct lockstat_snapshot *snapshot)
{
	const struct lockstat_context *context;
	bool fits = true;
	int cpu;

	mutex_lock(&lockstat_mutex);
	*snapshot = (struct lockstat_snapshot){ .modes_used = lockstat_modes_used };
	for (int view = 0; view < NR_LOCKSTAT_VIEWS; view++)
		fits = fits && merge_view(view, &snapshot->views[view]);
	for_each_lockstat_context(context, cpu)
		snapshot->untimed += READ_ONCE(context->untimed);
	mutex_unlock(&lockstat_mutex);
	if (fits)
		return 0;
	lockstat_snapshot_free(snapshot);
	return fail(out, "out of memory for a copy of the lock tables");
}

void lockstat_snapshot_free(struct lockstat_snapshot *snapshot)
{
	for (int view = 0; view < NR_LOCKSTAT_VIEWS; view++)
		kfree(snapshot->views[view].rows);
}

void lockstat_note_limits(struct report *report, const struct lockstat_snapshot *snapshot)
{
	static const char *const modes[] = {
		[0] = "off",
		[1U << LOCKSTAT_FULL] = "full",
		[1U << LOCKSTAT_CONTENTION] = "contention",
		[1U << LOCKSTAT_FULL | 1U << LOCKSTAT_CONTENTION] = "mixed",
	};

	if (!snapshot->modes_used)
		report_note(report, "Nothing recorded; start with: echo lockstat on > /prof/kpctl");
	if (snapshot->modes_used & 1U << LOCKSTAT_CONTENTION)
		report_note(
			report,
			"In contention-only mode, holds and acquisitions without a wait were not recorded.");
	report->lost = snapshot->views[BY_BACKTRACE].lost;
	if (report->lost)
		report_note(
			report,
			"Dropped: %llu events found no room for their backtrace; boot with a higher lockstat.rows.",
			report->lost);
	format(report->end_fields, sizeof(report->end_fields), " mode=%s",
	       modes[snapshot->modes_used]);
}

void lockstat_name_frame(char *name, unsigned long address)
{
	struct symbol function = { "unknown", address, 0 };

	/* A call that never returns can be its function's last instruction. */
	symbol_lookup(address - 1, &function);
	format(name, LOCKSTAT_NAME_SIZE, "%.120s+0x%lx", function.name, address - function.start);
}

static bool name_variable(char *name, unsigned long address)
{
	struct symbol variable;

	if (!symbol_lookup(address, &variable))
		return false;
	format(name, LOCKSTAT_NAME_SIZE, address == variable.start ? "%.120s" : "%.120s+0x%lx",
	       variable.name, address - variable.start);
	return true;
}

void lockstat_name_lock(char *name, unsigned long lock)
{
	int cpu;

	for_each_online_cpu(cpu) {
		unsigned long original = lock - per_cpu_offset[cpu];

		if (original >= (unsigned long)per_cpu_start &&
		    original < (unsigned long)per_cpu_end && name_variable(name, original)) {
			format_append(name, LOCKSTAT_NAME_SIZE, "@cpu%d", cpu);
			return;
		}
	}
	if (!name_variable(name, lock))
		format(name, LOCKSTAT_NAME_SIZE, "-");
}

unsigned int lockstat_lock_frames(const struct lockstat_row *row)
{
	unsigned int mask = 0;

	for (int depth = 0; depth < LOCKSTAT_FRAMES && row->frames[depth]; depth++)
		mask |= in_lock_text(row->frames[depth] - 1L) << depth;
	return mask;
}
