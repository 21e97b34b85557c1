/* Integer arithmetic for statistics, and a seeded random generator. */
#ifndef LIB_MATH_H
#define LIB_MATH_H

#include <lib/types.h>

/* value * times / over, rounded to the nearest. Gives 0 if over is 0, and U64_MAX on overflow. */
u64 scale(u64 value, u64 times, u64 over);

/* The nearest rank, from 1, of a quantile given in thousandths. */
static inline u64 quantile_rank(u64 count, unsigned int permille)
{
	return max(count / 1000 * permille + DIV_ROUND_UP(count % 1000 * permille, 1000), 1ULL);
}

/* Hundredths of a percent; print with PERCENT_FORMAT and PERCENT_ARGS. */
static inline u64 percent_x100(u64 part, u64 whole)
{
	return scale(part, 10000, whole);
}

#define PERCENT_FORMAT "%llu.%02llu"
#define PERCENT_ARGS(part, whole) percent_x100(part, whole) / 100, percent_x100(part, whole) % 100

/* SplitMix64. Any state is a good seed. */
static inline u64 random_next(u64 *state)
{
	u64 mixed = *state += 0x9e3779b97f4a7c15ULL;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ULL;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebULL;
	return mixed ^ mixed >> 31;
}

/* Both are atomic. */
static __always_inline void count_with_peak(u64 *count, u64 *peak, s64 change)
{
	u64 now = __atomic_add_fetch(count, change, __ATOMIC_RELAXED);
	u64 old = __atomic_load_n(peak, __ATOMIC_RELAXED);

	while (old < now && !__atomic_compare_exchange_n(peak, &old, now, false, __ATOMIC_RELAXED,
							 __ATOMIC_RELAXED))
		continue;
}

#endif
