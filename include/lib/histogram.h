/*
 * A log-linear histogram over all of u64: eight buckets to each power of two, so a bucket's middle
 * is within 6.25% of every value in it. Values below 16 are exact. All zeros is an empty one.
 */
#ifndef LIB_HISTOGRAM_H
#define LIB_HISTOGRAM_H

#include <lib/types.h>

#define HISTOGRAM_SUB_BITS 3
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_SUB_BITS + 1) << HISTOGRAM_SUB_BITS)

struct histogram {
	u64 total;
	u64 max;
	u64 inverted_min; /* ~min, so that zero means "none yet" */
	u64 buckets[HISTOGRAM_BUCKETS];
};

static __always_inline unsigned long histogram_bucket(u64 value)
{
	unsigned long shift = 63 ^ __builtin_clzll(value >> HISTOGRAM_SUB_BITS | 1);

	return (shift << HISTOGRAM_SUB_BITS) + (value >> shift);
}

/* The smallest and the largest value of a bucket. */
u64 histogram_bucket_low(unsigned int bucket);
u64 histogram_bucket_high(unsigned int bucket);

void histogram_add(struct histogram *histogram, u64 value);
void histogram_merge(struct histogram *into, const struct histogram *from);
u64 histogram_count(const struct histogram *histogram);

/* Both give 0 for an empty histogram. */
u64 histogram_min(const struct histogram *histogram);
u64 histogram_quantile(const struct histogram *histogram, unsigned int permille);

#endif
