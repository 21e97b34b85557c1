/* The pcache's geometry, and the start and end of its service to a job. */
#include <lego/left_out.h>
#include <lego/mm.h>
#include <lego/param.h>
#include <lego/printk.h>
#include <lib/string.h>

#include "prefetch.h"
#include "victim.h"

/* One instruction can need its code, a source and a destination in the same set at once. */
#define MIN_WAYS 4
#define MIN_SETS 2
#define MAX_SIZE (2ULL << 30)
#define SPARE_PAGES 4096 /* for page tables, threads and reports */

enum {
	FETCH_COPY,
	FETCH_DIRECT,
	FETCH_ONE_SIDED
};

struct pcache pcache = { .ways = CONFIG_PCACHE_WAYS };

static u64 size = (u64)CONFIG_PCACHE_SIZE_KB << 10, prefetch, victims;
static u64 fetch = FETCH_DIRECT, write_back = WRITE_BACK_BACKGROUND, batch = 32;
static char policy_name[PARAM_TEXT_MAX] = "lru";
static char failure[160];

DEFINE_BOOT_PARAM(pcache_size, "pcache.size", &size, MIN_SETS *MIN_WAYS *PAGE_SIZE, MAX_SIZE,
		  "bytes in the pcache");
DEFINE_BOOT_PARAM(pcache_ways, "pcache.ways", &pcache.ways, MIN_WAYS, PCACHE_MAX_WAYS,
		  "lines in each set of the pcache");
DEFINE_PARAM(pcache_prefetch, "pcache.prefetch", &prefetch, 0, PCACHE_MAX_PREFETCH,
	     "the most pages to fetch ahead at once, from the next program on");
DEFINE_BOOT_CHOICE(pcache_fetch, "pcache.fetch", &fetch, "how a page gets into its line", "copy",
		   "direct", "one_sided");
DEFINE_PARAM_OF(pcache_write_back, "pcache.write_back",
		"when a dirty victim is written, from the next program on", .number = &write_back,
		.choices = (const char *const[]){ "wait", "piggyback", "background", NULL });
DEFINE_PARAM(pcache_batch, "pcache.shootdown_batch", &batch, 1, PCACHE_MAX_BATCH,
	     "victims to shoot down with one IPI, from the next program on");
DEFINE_PARAM(pcache_victims, "pcache.victims", &victims, 0, MAX_KEPT_VICTIMS,
	     "pages in the victim cache, from the next program on");
DEFINE_PARAM_OF(pcache_policy, "pcache.policy", "the replacement policy, from the next program on",
		.text = policy_name);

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

static int take_techniques(struct output *out)
{
	pcache.prefetch = prefetch;
	pcache.write_back = write_back;
	pcache.is_plain =
		pcache.is_direct && !pcache.is_one_sided && write_back != WRITE_BACK_PIGGYBACK;
	pcache.victims = victims;
	pcache.wanted_batch = batch;
	pcache.batch = pcache_batch_size(size / PAGE_SIZE, batch);
	return choose_policy(out) ?: prefetch_open(out);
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
	pcache.is_direct = fetch != FETCH_COPY && rpc_window.end;
	pcache.is_one_sided = fetch == FETCH_ONE_SIDED;
	if (pcache.is_one_sided && !rpc_can_read())
		return fail(out, "pcache.fetch=one_sided: this transport has no one-sided reads");
	if (nr_lines + SPARE_PAGES < nr_free_pages()) {
		pcache.sets = kzalloc(pcache.nr_sets * sizeof(*pcache.sets));
		lines = kzalloc(nr_lines * sizeof(*lines));
	}
	if (!pcache.sets || !lines || !frames_allocate(nr_lines + NR_VICTIMS))
		return fail(out, "a pcache of %llu MiB does not fit in this node's %llu MiB",
			    size >> 20, nr_total_pages() * PAGE_SIZE >> 20);
	for (u64 line = 0; line < nr_lines; line++)
		line_set_frame(&lines[line], (struct frame){ frame_at(line), false });
	victims_init(nr_lines);
	for (u64 set = 0; set < pcache.nr_sets; set++) {
		pcache.sets[set].lines = lines + set * pcache.ways;
		list_init(&pcache.sets[set].waiters);
	}
	pr_info("pcache: %llu KiB in %llu sets of %llu ways\n", size >> 10, pcache.nr_sets,
		pcache.ways);
	pr_emerg("legoprof: pcache: %llu KiB, %llu ways, policy %s, prefetch %llu\n", size >> 10,
		 pcache.ways, policy_name, prefetch);
	return take_techniques(out);
}

int pcache_open(struct output *out)
{
	if (take_techniques(out))
		return -1;
	pcache.failed = false;
	pcache_profile_open();
	return 0;
}

void pcache_describe_techniques(char *text, size_t size)
{
	format(text, size,
	       "fetch=%s write_back=%s shootdown_batch=%llu victims=%llu prefetcher=%s yield=%llu",
	       pcache.is_one_sided ? "one_sided" :
	       pcache.is_direct	   ? "direct" :
				     "copy",
	       param_pcache_write_back.choices[pcache.write_back], pcache.wanted_batch,
	       pcache.victims, prefetcher_name(), rpc_yields);
}

void pcache_settle(void)
{
	prefetch_settle(NULL);
	victims_settle();
}

/* A failure leaves lines busy, and their pages in transit. Lines of files may stay for the next job. */
void pcache_close(void)
{
	pcache_settle();
	pcache_profile_close();
	if (pcache.failed)
		victims_forget();
	for (struct pcache_set *set = pcache.sets; set < pcache.sets + pcache.nr_sets; set++) {
		spin_lock(&set->lock);
		for (u64 way = 0; pcache.failed && way < pcache.ways; way++) {
			aliases_free(&set->lines[way]);
			set->lines[way].unproven = set->lines[way].uncounted = 0;
		}
		if (pcache.failed || !set->used)
			set->used = set->claimed = set->mapped = set->fills = set->hand = 0;
		spin_unlock(&set->lock);
	}
	spaces_close();
}
