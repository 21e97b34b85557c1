/* The pcache's geometry, and the start and end of its service to a job. */
#include <lego/left_out.h>
#include <lego/mm.h>
#include <lego/param.h>
#include <lego/printk.h>
#include <lib/string.h>

#include "cache.h"
#include "pcache_profile.h"

/* One instruction can need its code, a source and a destination in the same set at once. */
#define MIN_WAYS 4
#define MIN_SETS 2
#define MAX_SIZE (2ULL << 30)
#define BLOCK_ORDER 9
#define BLOCK_LINES (1ULL << BLOCK_ORDER)
#define SPARE_PAGES 4096 /* for page tables, threads and reports */

struct pcache pcache = { .ways = CONFIG_PCACHE_WAYS };

static u64 size = (u64)CONFIG_PCACHE_SIZE_KB << 10, prefetch;
static char policy_name[PARAM_TEXT_MAX] = "lru";
static char failure[160];

/* By a line's physical address: the first line of its block. */
static struct pcache_line **blocks;

DEFINE_BOOT_PARAM(pcache_size, "pcache.size", &size, MIN_SETS *MIN_WAYS *PAGE_SIZE, MAX_SIZE,
		  "bytes in the pcache");
DEFINE_BOOT_PARAM(pcache_ways, "pcache.ways", &pcache.ways, MIN_WAYS, PCACHE_MAX_WAYS,
		  "lines in each set of the pcache");
DEFINE_PARAM(pcache_prefetch, "pcache.prefetch", &prefetch, 0, PCACHE_MAX_PREFETCH,
	     "pages to fetch ahead of a sequential miss, from the next program on");
DEFINE_PARAM_OF(pcache_policy, "pcache.policy", "the replacement policy, from the next program on",
		.text = policy_name);

struct pcache_line *line_at(pte_t entry)
{
	u64 page = (entry & PTE_ADDRESS) / PAGE_SIZE;

	return blocks[page / BLOCK_LINES] + page % BLOCK_LINES;
}

struct pcache_set *set_of_line(const struct pcache_line *line)
{
	return &pcache.sets[(line - pcache.sets->lines) / pcache.ways];
}

const char *pcache_failure(void)
{
	return READ_ONCE(pcache.failed) ? failure : NULL;
}

bool pcache_fail(const char *fmt, ...)
{
	static DEFINE_SPINLOCK(pcache_failure_lock);
	va_list args;

	va_start(args, fmt);
	spin_lock(&pcache_failure_lock);
	if (!pcache.failed)
		format_va(failure, sizeof(failure), fmt, args);
	WRITE_ONCE(pcache.failed, true);
	spin_unlock(&pcache_failure_lock);
	va_end(args);
	for (u64 set = 0; set < pcache.nr_sets; set++)
		pcache_serve_waiters(&pcache.sets[set]);
	return false;
}

static int choose_policy(struct output *out)
{
	const struct pcache_policy *policy;
	char names[128] = "";

	for_each_registered(pcache_policy, policy) {
		if (!strcmp(policy->name, policy_name)) {
			pcache.policy = policy;
			return 0;
		}
		format_append(names, sizeof(names), "%s%s", names[0] ? ", " : "", policy->name);
	}
	if (fail_if_left_out(out, "pcache_policy", policy_name))
		return -1;
	return fail(out, "pcache.policy must be one of %s, not '%s'", names, policy_name);
}

/* Zeroing now keeps a host's first-touch faults out of the first misses. */
static bool allocate_lines(struct pcache_line *lines, u64 count)
{
	u64 nr_blocks = 0;

	for (u64 line = 0; line < count; line += BLOCK_LINES) {
		char *block = alloc_pages(BLOCK_ORDER);

		if (!block)
			return false;
		nr_blocks = max(nr_blocks, virt_to_phys(block) / PAGE_SIZE / BLOCK_LINES + 1);
		for (u64 page = 0; page < min(count - line, BLOCK_LINES); page++)
			lines[line + page].data = memset(block + page * PAGE_SIZE, 0, PAGE_SIZE);
	}
	blocks = kzalloc(nr_blocks * sizeof(*blocks));
	for (u64 line = 0; blocks && line < count; line += BLOCK_LINES)
		blocks[virt_to_phys(lines[line].data) / PAGE_SIZE / BLOCK_LINES] = &lines[line];
	return blocks;
}

int pcache_init(struct output *out)
{
	u64 nr_lines = size / PAGE_SIZE, set_size = pcache.ways * PAGE_SIZE;
	struct pcache_line *lines = NULL;

	if (size % set_size || size < MIN_SETS * set_size)
		return fail(
			out,
			"pcache.size must be %d or more whole sets, and a set of %llu ways is %llu KiB",
			MIN_SETS, pcache.ways, set_size >> 10);
	pcache.nr_sets = size / set_size;
	pcache.all_ways = U64_MAX >> (64 - pcache.ways);
	if (nr_lines + SPARE_PAGES < nr_free_pages()) {
		pcache.sets = kzalloc(pcache.nr_sets * sizeof(*pcache.sets));
		lines = kzalloc(nr_lines * sizeof(*lines));
	}
	if (!pcache.sets || !lines || !allocate_lines(lines, nr_lines))
		return fail(out, "a pcache of %llu MiB does not fit in this node's %llu MiB",
			    size >> 20, nr_total_pages() * PAGE_SIZE >> 20);
	for (u64 set = 0; set < pcache.nr_sets; set++) {
		pcache.sets[set].lines = lines + set * pcache.ways;
		list_init(&pcache.sets[set].waiters);
	}
	pr_info("pcache: %llu KiB in %llu sets of %llu ways\n", size >> 10, pcache.nr_sets,
		pcache.ways);
	pr_emerg("legoprof: pcache: %llu KiB, %llu ways, policy %s, prefetch %llu\n", size >> 10,
		 pcache.ways, policy_name, prefetch);
	return choose_policy(out);
}

int pcache_open(struct output *out)
{
	if (choose_policy(out))
		return -1;
	pcache.prefetch = prefetch;
	pcache.failed = false;
	pcache_profile_open();
	return 0;
}

/* A failure leaves lines busy, and their pages in transit. Lines of files may stay for the next job. */
void pcache_close(void)
{
	pcache_profile_close();
	for (struct pcache_set *set = pcache.sets; set < pcache.sets + pcache.nr_sets; set++) {
		spin_lock(&set->lock);
		for (u64 way = 0; pcache.failed && way < pcache.ways; way++)
			aliases_free(&set->lines[way]);
		if (pcache.failed || !set->used)
			set->used = set->claimed = set->mapped = set->fills = set->hand = 0;
		spin_unlock(&set->lock);
	}
	spaces_close();
}
