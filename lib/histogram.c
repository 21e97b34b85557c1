#include <lib/histogram.h>
#include <lib/math.h>

static unsigned int bucket_shift(unsigned int bucket)
{
	return max(bucket >> HISTOGRAM_SUB_BITS, 1U) - 1;
}

u64 histogram_bucket_low(unsigned int bucket)
{
	unsigned int shift = bucket_shift(bucket);

	return (u64)(bucket - (shift << HISTOGRAM_SUB_BITS)) << shift;
}

u64 histogram_bucket_high(unsigned int bucket)
{
	return histogram_bucket_low(bucket) + ((1ULL << bucket_shift(bucket)) - 1);
}

void histogram_add(struct histogram *histogram, u64 value)
{
	histogram->max = max(histogram->max, value);
	histogram->inverted_min = max(histogram->inverted_min, ~value);
	histogram->total += value;
	histogram->buckets[histogram_bucket(value)]++;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		into->buckets[bucket] += from->buckets[bucket];
	into->total += from->total;
	into->max = max(into->max, from->max);
	into->inverted_min = max(into->inverted_min, from->inverted_min);
}

u64 histogram_count(const struct histogram *histogram)
{
	u64 count = 0;

	for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		count += histogram->buckets[bucket];
	return count;
}

u64 histogram_min(const struct histogram *histogram)
{
	return min(~histogram->inverted_min, histogram->max);
}

u64 histogram_quantile(const struct histogram *histogram, unsigned int permille)
{
	u64 rank = quantile_rank(histogram_count(histogram), permille), seen = 0;

	for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		seen += histogram->buckets[bucket];
		if (seen >= rank) {
			u64 middle =
				histogram_bucket_low(bucket) + (1ULL << bucket_shift(bucket)) / 2;

			return clamp(middle, histogram_min(histogram), histogram->max);
		}
	}
	return 0;
}
