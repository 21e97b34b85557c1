/* The verb `lockstat`, and the memory of the tables, which is taken when it is first needed. */
#include <lego/kpctl.h>
#include <lego/mm.h>
#include <lego/param.h>
#include <lego/smp.h>
#include <lib/string.h>

#include "lockstat.h"

#define USAGE "on|contention|off|reset"

DEFINE_MUTEX(lockstat_mutex);
enum lockstat_mode lockstat_mode;
unsigned int lockstat_modes_used;

static u64 lockstat_boot_mode, lockstat_rows = 1024;
static bool lockstat_allocated;

DEFINE_BOOT_CHOICE(lockstat, "lockstat", &lockstat_boot_mode, "profile locks from the boot on",
		   "off", "on", "contention");
DEFINE_BOOT_PARAM(lockstat_rows, "lockstat.rows", &lockstat_rows, 1, 16384,
		  "backtraces that each CPU's lock table holds");

/* Powers of two: half as many locks as backtraces, a quarter for threads; an eighth in handlers. */
static u64 rows_for(enum lockstat_view view, bool interrupts)
{
	u64 rows = 1;

	while (rows << (view + 3 * interrupts) < lockstat_rows)
		rows *= 2;
	return rows;
}

static void free_tables(void)
{
	struct lockstat_context *context;
	int cpu;

	for_each_lockstat_context(context, cpu) {
		for (int view = 0; view < NR_LOCKSTAT_VIEWS; view++) {
			kfree(context->tables[view].rows);
			context->tables[view].rows = NULL;
		}
	}
}

static int allocate_tables(struct output *out)
{
	struct lockstat_context *context;
	int cpu;

	for_each_lockstat_context(context, cpu) {
		for (int view = 0; view < NR_LOCKSTAT_VIEWS; view++) {
			struct lockstat_table *table = &context->tables[view];
			u64 rows = rows_for(view, context != per_cpu(lockstat_contexts, cpu));

			table->mask = rows - 1;
			table->rows = kzalloc(rows * sizeof(*table->rows));
			if (!table->rows) {
				free_tables();
				return fail(
					out,
					"out of memory for the lock tables; boot with a lower lockstat.rows");
			}
		}
	}
	lockstat_allocated = true;
	return 0;
}

static void lockstat_apply(void)
{
	lockstat_record(profile_paused() ? LOCKSTAT_OFF : lockstat_mode);
}

static void clear_tables(void)
{
	struct lockstat_context *context;
	int cpu;

	lockstat_record(LOCKSTAT_OFF);
	for_each_lockstat_context(context, cpu) {
		for (int view = 0; view < NR_LOCKSTAT_VIEWS; view++) {
			struct lockstat_table *table = &context->tables[view];

			memset(table->rows, 0, (table->mask + 1) * sizeof(*table->rows));
			table->lost = 0;
		}
		context->untimed = 0;
	}
	lockstat_modes_used = 0;
}

static int lockstat_set(struct output *out, enum lockstat_mode mode, bool reset)
{
	int status = 0;

	mutex_lock(&lockstat_mutex);
	if (mode != LOCKSTAT_OFF && !lockstat_allocated)
		status = allocate_tables(out);
	if (reset && lockstat_allocated)
		clear_tables();
	if (!status) {
		lockstat_mode = mode;
		if (mode != LOCKSTAT_OFF)
			lockstat_modes_used |= 1U << mode;
		lockstat_apply();
	}
	mutex_unlock(&lockstat_mutex);
	return status;
}

static int lockstat_verb(struct output *out, int argc, const char **argv)
{
	if (!strcmp(argv[0], "on"))
		return lockstat_set(out, LOCKSTAT_FULL, false);
	if (!strcmp(argv[0], "contention"))
		return lockstat_set(out, LOCKSTAT_CONTENTION, false);
	if (!strcmp(argv[0], "off"))
		return lockstat_set(out, LOCKSTAT_OFF, false);
	if (!strcmp(argv[0], "reset"))
		return lockstat_set(out, lockstat_mode, true);
	return fail(out, "unknown setting '%.200s'; usage: lockstat " USAGE, argv[0]);
}
DEFINE_KPCTL_VERB(lockstat, lockstat_verb, 1, 1, USAGE,
		  "profile every lock acquisition, or only the waits");

static int lockstat_init(struct output *out)
{
	return lockstat_set(out, lockstat_boot_mode, false);
}

static void lockstat_wind_up(void)
{
	lockstat_record(LOCKSTAT_OFF);
}
DEFINE_PROFILE_FACILITY(lockstat, .init = lockstat_init, .pause_changed = lockstat_apply,
			.wind_up = lockstat_wind_up);

bool lockstat_has_news(void)
{
	return READ_ONCE(lockstat_modes_used);
}
