#include <lego/kpctl.h>
#include <lego/node.h>
#include <lego/spin_wait.h>
#include <lego/steal.h>

/* A frame crosses shared memory in far less. */
#define CROSSING_NS (10 * NSEC_PER_USEC)
#define OUTLIER_FACTOR 8
#define LONGEST_SLOW_PATH_MS 200

bool steal_is_counted;
u64 steal_handovers;

static u64 crossing_ticks, slice_ticks;

static void note_handover(struct thread *previous, struct thread *next)
{
	if (steal_is_counted && previous->function && next->function)
		WRITE_ONCE(steal_handovers, steal_handovers + 1);
}
DEFINE_SWITCH_HOOK(note_handover);

void steal_count_beyond(struct steal_mark mark, u64 work_ticks)
{
	s64 rest = clock_ticks() - mark.ticks - work_ticks;

	if (rest < (s64)crossing_ticks || mark.handovers != READ_ONCE(steal_handovers))
		return;
	current->steal.ticks += rest;
	host_note_stall(rest);
}

/*
 * In the miss's own code, a time slice of the host's looks like a slow path of ours. It is taken
 * for the host's only while the waits show that the host is busy, or if it is very long.
 */
u64 steal_end_miss(u64 ticks)
{
	struct thread_steal *steal = &current->steal;
	u64 own = ticks - min(steal->ticks, ticks);
	u64 margin = host_is_busy() ? slice_ticks : LONGEST_SLOW_PATH_MS * clock_info.khz;

	if (steal->usual && own > margin + OUTLIER_FACTOR * steal->usual &&
	    steal->handovers == READ_ONCE(steal_handovers)) {
		own = steal->usual;
		/* So that misses that have all become slow are soon believed. */
		steal->usual *= 2;
	} else {
		steal->usual = steal->usual ? (3 * steal->usual + own) / 4 : own;
	}
	return ticks - own;
}

static int steal_init(struct output *out)
{
	crossing_ticks = ns_to_ticks(CROSSING_NS);
	slice_ticks = ns_to_ticks(HOST_SLICE_NS);
	steal_is_counted = host_shares_cores();
	return 0;
}
DEFINE_PROFILE_FACILITY(steal, .init = steal_init);
