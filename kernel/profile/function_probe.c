/*
 * Gives a profile point to each function that the command line names. On a simulated machine QEMU's
 * plugin records the calls; on any other, the function's patched entry does.
 */
#include <asm/patch.h>
#include <lego/function_probe.h>
#include <lego/param.h>
#include <lego/symbols.h>
#include <lib/string.h>

#include "point.h"

#define MAX_PROBES 8
#define MAX_ENTRIES 32 /* a function may have clones */
#define NAME_SIZE 80

#define FOR_EACH_PROBE(do) \
	do                 \
	(0) do(1) do(2) do(3) do(4) do(5) do(6) do(7)
#define DEFINE_SPARE_POINT(i)                                                                \
	static DEFINE_PER_CPU(struct profile_counts, function_counts_##i);                   \
	static struct profile_point function_point_##i = { .file = "[probe]",                \
							   .counts = &function_counts_##i }; \
	REGISTER(profile_point, zz_function_##i, function_point_##i);
#define SPARE_POINT(i) &function_point_##i,

FOR_EACH_PROBE(DEFINE_SPARE_POINT)

static struct profile_point *const points[MAX_PROBES] = { FOR_EACH_PROBE(SPARE_POINT) };
static char names[MAX_PROBES][NAME_SIZE];
static char wanted[MAX_PROBES * NAME_SIZE];

DEFINE_BOOT_TEXT(probe_functions, "probe.functions", wanted,
		 "kernel functions to time as profile points, with commas between");

#ifdef CONFIG_PATCHABLE_ENTRIES

#define unpatchable __attribute__((__patchable_function_entry__(0, 0)))

static struct patched_entry {
	unsigned long body;
	struct profile_point *point;
} entries[MAX_ENTRIES];
static int nr_entries;

/* Recording calls functions, and they may be probed too. */
static DEFINE_PER_CPU(bool, recording);

unpatchable void function_probe_begin(void *place, unsigned long body)
{
	const struct patched_entry *entry = entries;
	struct profile_span *span = place;

	while (entry->body != body)
		entry++;
	span->point = entry->point;
	span->counts = entry->point->counts;
	span->start = (struct profile_mark){ 0 };
	if (!this_cpu_read(recording) || in_nmi())
		span->start = profile_span_start(span->point, span->counts);
}

unpatchable void function_probe_end(const void *place)
{
	const struct profile_span *span = place;
	struct profile_mark end;
	unsigned long flags;

	if (!span->start.ticks)
		return;
	end.covered = port_covered_ticks();
	end.ticks = port_ticks();
	flags = port_irq_save();
	if (this_cpu_read(recording)) {
		this_cpu_inc(span->counts->cut);
	} else {
		u64 ticks = end.ticks - span->start.ticks;
		u64 self = ticks - (end.covered - span->start.covered);

		this_cpu_write(recording, true);
		port_cover_ticks(self);
		profile_point_record(span->point, span->counts, span->start.ticks, ticks, self);
		this_cpu_write(recording, false);
	}
	port_irq_restore(flags);
}

static int patch(struct output *out, const struct symbol *function, struct profile_point *point)
{
	if (nr_entries == MAX_ENTRIES)
		return fail(out, "the probed functions have more than %d clones", MAX_ENTRIES);
	entries[nr_entries++] = (struct patched_entry){ function->start + CALL_SIZE, point };
	if (!patch_entry_to_call(function->start, function_probe_call))
		return fail(
			out,
			"%s is assembly, or part of the probe; only a simulated run can time it",
			function->name);
	return 0;
}

static void shorten_entries(void)
{
	struct symbol symbol;

	for (unsigned int i = 0; kernel_symbol_at(i, &symbol) && is_kernel_text(symbol.start); i++)
		patch_entry_to_nop(symbol.start);
}

#else

static int patch(struct output *out, const struct symbol *function, struct profile_point *point)
{
	return fail(out, "to time %s here, build with CONFIG_PATCHABLE_ENTRIES", function->name);
}

static void shorten_entries(void)
{
}

#endif

/* A symbol is NAME[.CLONE][@FILE]. Returns what follows the name and the clone's suffix. */
static const char *file_of(const char *symbol, const char *name, size_t length)
{
	if (strncmp(symbol, name, length) || (symbol[length] && !strchr(".@", symbol[length])))
		return NULL;
	return strchr(symbol, '@') ?: "";
}

static int attach(struct output *out, const char *name, struct profile_point *point)
{
	const char *file = find_or_end(name, '@'), *namesake = NULL;
	struct symbol symbol;
	bool found = false;

	for (unsigned int i = 0; kernel_symbol_at(i, &symbol) && is_kernel_text(symbol.start);
	     i++) {
		const char *its_file = file_of(symbol.name, name, file - name);
		bool taken = false;

		if (!its_file || strcmp(its_file, file)) {
			namesake = its_file ? symbol.name : namesake;
			continue;
		}
		found = true;
		exact_probe(symbol.start, point, &taken);
		if (!taken && patch(out, &symbol, point))
			return -1;
	}
	if (!found && namesake)
		return fail(out, "to probe %s, name its file too, as in %s", name, namesake);
	if (!found)
		return fail(out,
			    "no kernel function '%s' to probe; if it is inlined, mark it noinline",
			    name);
	return 0;
}

int function_probes_init(struct output *out)
{
	const char *next = wanted;

	shorten_entries();
	for (int i = 0; *next; i++) {
		const char *end = find_or_end(next, ',');

		if (i == MAX_PROBES || end - next > NAME_SIZE - 3)
			return fail(out, "probe.functions takes up to %d names of %d characters",
				    MAX_PROBES, NAME_SIZE - 3);
		format(names[i], NAME_SIZE, "%.*s", (int)(end - next), next);
		if (attach(out, names[i], points[i]))
			return -1;
		/* Points of one name would be added up. */
		if (profile_point_named(names[i]))
			format_append(names[i], NAME_SIZE, "()");
		points[i]->name = names[i];
		next = end + !!*end;
	}
	return 0;
}
