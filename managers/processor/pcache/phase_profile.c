/* A program's markers cut /prof/pcache into phases. Markers with one text are one phase. */
#include <lego/kpctl.h>
#include <lego/mm.h>
#include <lego/symbols.h>
#include <lib/string.h>
#include <lib/text.h>

#include "../proc/process.h"
#include "pcache_profile.h"

#define MAX_PHASES 64

struct phase_row {
	struct map_row head;
	u64 what;
	u32 phase, ranking;
};

DEFINE_PROFILE_MAP(pcache, pcache_phase_rows, struct phase_row, 8192, NULL);

/* Guarded by profile_control_mutex. Nothing is counted here until the first marker. */
static struct phase {
	char name[MARKER_MAX + 1];
	u64 counters[NR_PCACHE_COUNTERS];
} phases[MAX_PHASES + 1];
static u64 counted[NR_PCACHE_COUNTERS]; /* in some phase */
static unsigned int current_phase;

unsigned int pcache_nr_phases;

static struct phase_row *row_of(enum pcache_ranking ranking, u64 what)
{
	unsigned int phase = READ_ONCE(current_phase);
	u64 kind = phase * NR_PCACHE_RANKINGS + ranking;
	struct phase_row *row = profile_map_row(&pcache_phase_rows, smp_processor_id(),
						what + kind * 0x9e3779b97f4a7c15ULL);

	row->what = what;
	row->phase = phase;
	row->ranking = ranking;
	return row;
}

void pcache_phase_count(enum pcache_ranking ranking, u64 what)
{
	row_of(ranking, what);
}

static void book_counters(void)
{
	struct pcache_totals totals;

	pcache_profile_totals(&totals);
	for (int i = 0; i < NR_PCACHE_COUNTERS; i++)
		phases[current_phase].counters[i] += totals.counters[i] - counted[i];
	memcpy(counted, totals.counters, sizeof(counted));
}

/* All so far is the first phase's. */
static void begin_phases(void)
{
	phases[0] = (struct phase){ .name = "[start]" };
	for (int ranking = 0; ranking < NR_PCACHE_RANKINGS; ranking++) {
		struct map_snapshot ranked;

		if (pcache_profile_rank(&log_output, ranking, &ranked))
			continue;
		for (u32 i = 0; i < ranked.nr_rows; i++) {
			const struct map_row *whole = snapshot_row(&ranked, i);

			preempt_disable();
			row_of(ranking, whole->key)->head.count += whole->count - 1;
			preempt_enable();
		}
		kfree(ranked.rows);
	}
	WRITE_ONCE(pcache_nr_phases, 1);
}

bool pcache_phase_begin(const char *name)
{
	unsigned int phase = 1;

	if (!READ_ONCE(job.nr_threads))
		return false;
	exact_show(EXACT_MARKER, name);
	if (!pcache_nr_phases)
		begin_phases();
	book_counters();
	while (phase < min(pcache_nr_phases, (unsigned int)MAX_PHASES) &&
	       strcmp(phases[phase].name, name))
		phase++;
	if (phase == pcache_nr_phases) {
		phases[phase] = (struct phase){ .name = "" };
		format(phases[phase].name, sizeof(phases[phase].name), "%s",
		       phase == MAX_PHASES ? "[later markers]" : name);
		make_printable(phases[phase].name);
		pcache_nr_phases++;
	}
	WRITE_ONCE(current_phase, phase);
	return true;
}

void pcache_phases_reset(void)
{
	pcache_nr_phases = current_phase = 0;
	memset(counted, 0, sizeof(counted));
}

const char *pcache_phase_name(unsigned int phase)
{
	return phases[phase].name;
}

const u64 *pcache_phase_counters(unsigned int phase)
{
	book_counters();
	return phases[phase].counters;
}

static bool is_wanted(u64 *key, const void *context)
{
	const struct phase_row *row = container_of(key, struct phase_row, head.key),
			       *wanted = context;
	struct symbol function = { 0 };

	if (row->phase != wanted->phase || row->ranking != wanted->ranking)
		return false;
	*key = row->what;
	if (row->ranking == RANK_FUNCTIONS)
		*key = symbol_lookup(row->what, &function) ? function.start : 0;
	return true;
}

int pcache_phase_rank(struct output *out, unsigned int phase, enum pcache_ranking ranking,
		      struct map_snapshot *ranked)
{
	return profile_map_read(out, &pcache_phase_rows, ALL_CPUS, is_wanted,
				&(struct phase_row){ .phase = phase, .ranking = ranking }, ranked);
}
