/*
 * Victims: pages that have left their lines but keep their frames, while they wait for a shootdown or
 * a write-back, or lie in the victim cache. Their lines get spare frames, so no miss waits for that.
 */
#ifndef MANAGERS_PROCESSOR_PCACHE_VICTIM_H
#define MANAGERS_PROCESSOR_PCACHE_VICTIM_H

#include "evict.h"

#define MAX_KEPT_VICTIMS 256
#define NR_VICTIMS (MAX_KEPT_VICTIMS + 256)

enum victim_state {
	VICTIM_SPARE,	/* it has only a frame */
	VICTIM_STALE,	/* waits for a batch of shootdowns */
	VICTIM_DIRTY,	/* waits for its turn on the link */
	VICTIM_WRITING, /* waits for the memory node's reply */
	VICTIM_KEPT,	/* is clean, in the victim cache */
	VICTIM_OWNED,	/* by a thread, and on no list */
};

struct victim {
	struct list_head node;
	enum victim_state state;
	struct frame frame;
	struct eviction page;
	struct transfer transfer;
	struct backing_call call;
	u64 write_began;
};

/* Those that are dirty or being written; a hint. */
extern u32 victims_unwritten;

void victims_init(u64 first_frame);

/* A spare one, to own; NULL after a failure. It may wait, so the caller must have no call out. */
struct victim *victim_get(bool *waited);

/* Gives the victim the line's frame, and the line the victim's. */
static inline void victim_swap_frames(struct victim *victim, struct pcache_line *line)
{
	struct frame frame = victim->frame;

	victim->frame = (struct frame){ line->data, line->has_run };
	line_set_frame(line, frame);
}

/* Lets go of one that has a page, or has none. The first must come before its line's fill ends. */
void victim_put(struct victim *victim);
void victim_free(struct victim *victim);

/* Starts and ends write-backs, as far as that takes no waiting. */
void victims_work(void);
/* With no call out. Waits until few enough are dirty, and returns whether it had to. */
bool victims_catch_up(void);

/* Starts the fetch with a dirty victim on board, if one is for that node; and then ends its ride. */
struct victim *victim_ride_along(struct backing_call *call, const struct transfer *fetch);
void victim_end_ride(struct victim *victim, bool written);

/*
 * Takes the entry's victim a step further, until it is gone; or, if `keep`, until it can be taken back.
 * False if there is no such step now.
 */
bool victim_hurry(const pte_t *entry, bool keep);
/* The entry's victim, to own, if it can go back into a line; or NULL. */
struct victim *victim_take_back(const pte_t *entry);

/* With no thread left. The first ends every write-back; the second is for after a failure. */
void victims_settle(void);
void victims_forget(void);
const void *victim_data(pte_t entry);

#endif
