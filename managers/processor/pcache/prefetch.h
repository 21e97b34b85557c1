/*
 * Prefetch. The pages of one prediction are a batch, which is on the link while its thread runs on.
 * They stay unmapped until the first is touched: that fault asks for the next batch, and maps this one.
 */
#ifndef MANAGERS_PROCESSOR_PCACHE_PREFETCH_H
#define MANAGERS_PROCESSOR_PCACHE_PREFETCH_H

#include "pcache.h"

/* For each job. Returns 0, or the result of fail(). */
int prefetch_open(struct output *out);
const char *prefetcher_name(void);

/* With no call out. False after a failure. */
bool prefetch_after_miss(const struct pcache_miss *miss);

/* For a fault on an entry that is PTE_PREFETCHED. False if another thread has the batch. */
bool prefetch_arrive(const struct pcache_miss *miss, pte_t entry, bool *is_late);

/* Maps all batches of a space whose faults are kept out; or, given NULL, of every space. */
void prefetch_settle(const struct pcache_space *space);

#endif
