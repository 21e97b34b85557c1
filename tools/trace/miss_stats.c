/*
 * The distribution of misses, in fixed memory. Percentiles of the parts would not add up, so misses
 * are binned by their whole time, and a percentile is the mean of those in its bin.
 */
#include <lib/math.h>

#include "misses.h"

#define SUB_BITS 6 /* a bin is at most 1.6% wide */
#define BINS ((64 - SUB_BITS) << SUB_BITS)

struct sums {
	u64 count;
	double whole, parts[NR_PARTS];
};

struct miss_stats {
	struct sums all, bins[BINS];
	struct miss slowest[MAX_SLOWEST + 1]; /* the slowest first */
	int nr_slowest;
};

struct miss_stats *miss_stats_new(void)
{
	return zeroed(sizeof(struct miss_stats));
}

u64 miss_stats_count(const struct miss_stats *stats)
{
	return stats->all.count;
}

static void add_to(struct sums *sums, const struct miss *miss)
{
	sums->count++;
	sums->whole += miss->whole;
	for (int part = 0; part < NR_PARTS; part++)
		sums->parts[part] += miss->parts[part];
}

void miss_stats_add(struct miss_stats *stats, const struct miss *miss)
{
	int shift = 63 - __builtin_clzll(miss->whole | 1 << SUB_BITS) - SUB_BITS;
	int at = stats->nr_slowest;

	add_to(&stats->all, miss);
	add_to(&stats->bins[(shift << SUB_BITS) + (miss->whole >> shift)], miss);
	for (; at && stats->slowest[at - 1].whole < miss->whole; at--)
		stats->slowest[at] = stats->slowest[at - 1];
	stats->slowest[at] = *miss;
	stats->nr_slowest = min(stats->nr_slowest + 1, options.slowest);
}

static const struct sums *bin_at(const struct miss_stats *stats, unsigned int permille)
{
	const struct sums *bin = stats->bins;

	for (u64 rank = quantile_rank(stats->all.count, permille); rank > bin->count; bin++)
		rank -= bin->count;
	return bin;
}

/* Leaves the object open. */
static void print_means(FILE *out, const struct sums *sums)
{
#define AS_NAME(name) #name,
	static const char *const names[] = { MISS_PARTS(AS_NAME) };

	fprintf(out, "{\"count\": %llu, \"whole\": %.1f, \"parts\": {", sums->count,
		sums->whole / sums->count);
	for (int part = 0; part < NR_PARTS; part++)
		fprintf(out, "%s\"%s\": %.1f", part ? ", " : "", names[part],
			sums->parts[part] / sums->count);
	fputs("}", out);
}

void miss_stats_print(const struct miss_stats *stats, FILE *out)
{
	fputs(", \"mean\": ", out);
	print_means(out, &stats->all);
	fputs("}, \"p50\": ", out);
	print_means(out, bin_at(stats, 500));
	fputs("}, \"p99\": ", out);
	print_means(out, bin_at(stats, 990));
	fputs("}, \"slowest\": [", out);
	for (const struct miss *miss = stats->slowest; miss < stats->slowest + stats->nr_slowest;
	     miss++) {
		struct sums one = { 0 };

		add_to(&one, miss);
		fputs(miss == stats->slowest ? "" : ", ", out);
		print_means(out, &one);
		fprintf(out,
			", \"start\": %lld, \"address\": %llu, \"code\": %llu, \"thread\": %u, "
			"\"cpu\": %d, \"memory_node\": %d, \"rpc_id\": %u}",
			miss->start, miss->address, miss->code, miss->thread, miss->cpu,
			miss->memory_node, miss->rpc_id);
	}
	fputs("]", out);
}
