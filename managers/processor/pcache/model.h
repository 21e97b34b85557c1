/*
 * The pcache as a pure model: sets, lines and replacement policies, with no page table and no RPC.
 * The host compiles it, and the policies that include only this header, as they are.
 */
#ifndef MANAGERS_PROCESSOR_PCACHE_MODEL_H
#define MANAGERS_PROCESSOR_PCACHE_MODEL_H

#include <lego/registry.h>
#include <lib/list.h>
#include <lib/math.h>

#ifdef __KERNEL__
#include <lego/spinlock.h>
typedef spinlock_t pcache_lock_t;
#else
typedef char pcache_lock_t;
#endif

#define PCACHE_LINE_SIZE 4096UL
#define PCACHE_MAX_WAYS 64
#define PCACHE_LINES_FOR_A_VICTIM 16
#define PCACHE_MAX_BATCH 64 /* victims in one shootdown */
#define PCACHE_MAX_WRITES 8 /* write-backs on their way to one memory node */

struct pcache_line {
	void *data;
	struct pcache_space *space;
	unsigned long address;
	u64 *entry;		      /* in the page table */
	struct pcache_alias *aliases; /* where processes have mapped it, if it is a file's */
	u64 filled_at;		      /* by the set's count of fills */
	u64 place;		      /* of the memory node's copy, for a one-sided read; or 0 */
	bool has_run;		      /* its frame may have been run as code */
	u8 unproven;	/* prefetched, and not yet seen to be used: one more than its reprieves */
	bool uncounted; /* the same, for the profile */
};

struct pcache_set {
	pcache_lock_t lock; /* guards the rest, and the lines that are not busy */
	u32 hand;	    /* for the policy */
	u64 used;	    /* a mask of ways */
	u64 claimed;	    /* a way's bit flips when a fill begins */
	u64 mapped;	    /* and here, atomically and with no lock, when it ends */
	u64 fills;
	u64 evictions;
	struct pcache_line *lines;
	struct list_head waiters; /* misses that wait, in turn, for a line or a page in transit */
} __aligned(64);

struct pcache_policy {
	const char *name;

	/* Picks the victim among a mask of ways, which is not empty. The set is locked. */
	int (*choose)(struct pcache_set *set, u64 candidates);
};

#define DEFINE_PCACHE_POLICY(name, choose)                                   \
	static const struct pcache_policy name##_policy = { #name, choose }; \
	REGISTER(pcache_policy, name, name##_policy)

struct pcache {
	/* Fixed at boot: */
	struct pcache_set *sets;
	u64 nr_sets, ways, all_ways;
	bool is_direct,
		is_one_sided; /* the memory nodes reach the lines; the processor, their pages */

	/* Fixed while a job runs: */
	const struct pcache_policy *policy;
	bool is_plain; /* a fetch is direct, and carries nothing else */
	u64 prefetch, batch, wanted_batch, victims;
	enum {
		WRITE_BACK_WAIT,
		WRITE_BACK_PIGGYBACK,
		WRITE_BACK_BACKGROUND
	} write_back;

	bool failed;
};

extern struct pcache pcache;

static inline struct pcache_set *pcache_set_of(unsigned long address)
{
	return &pcache.sets[address / PCACHE_LINE_SIZE % pcache.nr_sets];
}

/* A batch of shootdowns holds pages, so it must stay a small part of the cache. */
static inline u64 pcache_batch_size(u64 nr_lines, u64 wanted)
{
	return clamp(nr_lines / PCACHE_LINES_FOR_A_VICTIM, 1ULL, wanted);
}

/* A busy line belongs to the thread that is filling it. The set is locked. */
static inline u64 pcache_busy_ways(const struct pcache_set *set)
{
	return set->claimed ^ __atomic_load_n(&set->mapped, __ATOMIC_ACQUIRE);
}

/* A way that holds nothing, or else the policy's victim among those that are not `busy`. */
static __always_inline int pcache_choose_way(struct pcache_set *set, u64 busy)
{
	u64 free = pcache.all_ways & ~set->used;

	return free ? __builtin_ctzll(free) : pcache.policy->choose(set, set->used & ~busy);
}

static __always_inline void pcache_take_way(struct pcache_set *set, int way)
{
	set->used |= 1ULL << way;
	set->lines[way].filled_at = set->fills++;
}

/* The model's user supplies this. It tests and clears a line's accessed bit. The set is locked. */
bool pcache_line_was_used(struct pcache_line *line);

#endif
