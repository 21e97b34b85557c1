/* The pcache's insides beyond its model: the states of a page, and what its files share. */
#ifndef MANAGERS_PROCESSOR_PCACHE_CACHE_H
#define MANAGERS_PROCESSOR_PCACHE_CACHE_H

#include <asm/exact.h>
#include <lego/wait.h>

#include "backing.h"
#include "model.h"

/*
 * A page's state lives in bits of its page table entry that the CPU ignores, and is guarded by the
 * lock of the page's set, but for a page in transit, which belongs to the thread that moves it. An
 * entry of 0 is a page of zeros that exists nowhere. One with no line has its place, if it is lent, for its
 * address; and one that is parked, the index of its victim or its batch.
 */
#define PTE_CACHED 0x200ULL	 /* it has a line, even if PROT_NONE keeps it from being present */
#define PTE_IN_TRANSIT 0x400ULL	 /* a thread is fetching it or writing it back; others wait */
#define PTE_HIDDEN 0x800ULL	 /* not present for the moment, so that no CPU can use it */
#define PTE_ALIAS (1ULL << 56)	 /* it maps another space's line, whose set's lock guards it */
#define PTE_TOUCHED (1ULL << 57) /* it has had a line, so it counts in the footprint */
#define PTE_VICTIM (1ULL << 58)
#define PTE_PREFETCHED (1ULL << 59)
#define PTE_PARKED (PTE_VICTIM | PTE_PREFETCHED) /* in transit, but nobody may be moving it */
#define PTE_NODE_SHIFT 52
#define PTE_NODE (0xfULL << PTE_NODE_SHIFT) /* the memory node that has a copy, or 0 */
#define PTE_REMOTE (PTE_NODE | PTE_ADDRESS)

#define PCACHE_MAX_PREFETCH RPC_MAX_PAGES

_Static_assert(offsetof(struct pcache_miss, rows) == offsetof(struct exact_miss, rows) &&
		       offsetof(struct pcache_line, entry) == offsetof(struct exact_line, entry) &&
		       offsetof(struct pcache_space, colour) == EXACT_SPACE_COLOUR &&
		       PTE_NODE == EXACT_ENTRY_NODE && PTE_DIRTY == EXACT_ENTRY_DIRTY,
	       "--record-pages reads these");

#define show_range(its_kind, its_space, ...) \
	exact_show(EXACT_RANGE_CHANGES,      \
		   (&(struct exact_range){ .kind = its_kind, (u64)(its_space), __VA_ARGS__ }))

#define for_each_used_entry(entry, space, address, start, end)                        \
	for (address = (start); (entry = pte_find_next(&(space)->mm, &address, end)); \
	     address += PAGE_SIZE)

struct pcache_alias {
	struct pcache_alias *next;
	struct mm *mm;
	unsigned long address;
	pte_t *entry;
};

static inline struct pcache_set *set_of(const struct pcache_space *space, unsigned long address)
{
	return pcache_set_of(address + space->colour);
}

/* frame.c. Each line and each victim holds a frame. They are numbered only to be given out at boot. */
struct frame {
	void *data;
	bool has_run;
};

bool frames_allocate(u64 count);
void *frame_at(u64 index);
void line_set_frame(struct pcache_line *line, struct frame frame);
/* Before a memory node writes a frame that has run. */
void line_forget_code(struct pcache_line *line);
/* The line that an entry points to. */
struct pcache_line *line_at(pte_t entry);

/* prefetch.c. For a line that is unproven, with its set locked: it is seen to be used, or it leaves. */
void prefetch_judge(struct pcache_line *line, bool used);
/* Whether the policy is to take it for used. */
bool prefetch_spares(struct pcache_line *line, bool used);

struct pcache_set *set_of_line(const struct pcache_line *line);

/* Gives another thread time to finish with a page in transit. False after a failure. */
bool pcache_nap(void);

/* Locks the page's set, once the page is not in transit. False after a failure. */
bool lock_settled(struct pcache_set *set, const pte_t *entry);

/* Keeps all CPUs away from the range's pages that have these bits, until they are shown again. */
void hide_pages(struct pcache_space *space, unsigned long start, unsigned long end, pte_t bits);
void show_pages(struct pcache_space *space, unsigned long start, unsigned long end);

/* The first takes the set locked, and unlocks it. In between, no miss can claim the line. */
void hold_line(struct pcache_set *set, const struct pcache_line *line);
void release_line(struct pcache_set *set, const struct pcache_line *line, bool free);

/* As pcache_discard(), but the memory nodes are left alone. Returns a mask of those with a copy. */
u32 forget_pages(struct pcache_space *space, unsigned long start, unsigned long end);

/* alias.c. These two need the line's set locked, and return the aliases' dirty or accessed bit. */
pte_t aliases_unmap(struct pcache_alias *aliases);
bool aliases_were_used(struct pcache_alias *aliases);
void aliases_shoot_down(struct pcache_alias *aliases);
void aliases_free(struct pcache_line *line);
/* One that is hidden, or has gone already. */
void alias_remove(pte_t *entry);

/* cache.c. As NAME=VALUE words. */
void pcache_describe_techniques(char *text, size_t size);

/* space.c */
extern struct pcache_footprint {
	u64 now, peak; /* pages with PTE_TOUCHED; atomic */
} pcache_footprint;

void spaces_close(void);
/* Keeps the counts of pages in step with an entry of the space's own. */
void space_count_page(struct pcache_space *space, pte_t before, pte_t after);

static inline int pte_node(pte_t entry)
{
	return (entry & PTE_NODE) >> PTE_NODE_SHIFT;
}

static inline unsigned int pte_index(pte_t entry)
{
	return (entry & PTE_ADDRESS) >> PAGE_SHIFT;
}

static inline bool pte_may_run(pte_t entry)
{
	return (entry & (PTE_PRESENT | PTE_NX)) == PTE_PRESENT;
}

void pcache_serve_waiters(struct pcache_set *set);

/* Records the first failure, wakes all who wait for a page, and returns false. */
__printf(1, 2) bool pcache_fail(const char *fmt, ...);

#endif
