/* The count, total, minimum and maximum of some values. All zeros is an empty one. */
#ifndef LEGO_PROFILE_STAT_H
#define LEGO_PROFILE_STAT_H

#include <lib/types.h>

struct profile_stat {
	u64 count, total, max;
	u64 inverted_min; /* ~min, so that zero means "none yet" */
};

static __always_inline void profile_stat_add(struct profile_stat *stat, u64 value)
{
	stat->count++;
	stat->total += value;
	if (unlikely(value > stat->max))
		stat->max = value;
	if (unlikely(~value > stat->inverted_min))
		stat->inverted_min = ~value;
}

static inline void profile_stat_merge(struct profile_stat *into, const struct profile_stat *from)
{
	into->count += from->count;
	into->total += from->total;
	into->max = max(into->max, from->max);
	into->inverted_min = max(into->inverted_min, from->inverted_min);
}

/* Both give 0 for an empty one. */
static inline u64 profile_stat_min(const struct profile_stat *stat)
{
	return stat->count ? ~stat->inverted_min : 0;
}

#endif
