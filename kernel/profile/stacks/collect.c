/* Starts and stops the recording, and moves samples from the rings to the table and the host. */
#include <lego/profile.h>
#include <lego/smp.h>
#include <lego/symbols.h>
#include <lego/wait.h>
#include <lib/string.h>
#include <lib/text.h>

#include "stacks.h"

/* A ring holds over a hundred of the deepest stacks. */
#define PERIODS_PER_DRAIN 64
#define SHORTEST_DRAIN_NS (2 * NSEC_PER_MSEC)
#define LONGEST_DRAIN_NS (64 * NSEC_PER_MSEC)

#define CACHED_ADDRESSES 1024

struct cached_function {
	unsigned long address;
	struct symbol function;
};

struct stack_profile profile_stacks;

static struct wait_queue recording_starts;

/* The same few addresses come up again and again, and an address never changes its function. */
static void *probe_cache(void *cache, u64 address)
{
	struct cached_function *entry =
		(struct cached_function *)cache + (address ^ address >> 10) % CACHED_ADDRESSES;

	if (entry->address != address || !entry->function.name) {
		entry->address = address;
		entry->function = sampler_function_at(address);
	}
	return &entry->function;
}

static struct symbol function_at(unsigned long address)
{
	static struct cached_function cache[CACHED_ADDRESSES];

	return *(struct symbol *)sim_probe(probe_cache, cache, address);
}

/* The C library's code below these keeps no frames, so no walk gets further. */
static bool starts_a_thread(const char *function)
{
	static const char *const starts[] = {
		"main",		  "_start",	      "_start_c",
		"__libc_start_*", "libc_start_main*", "start_thread",
		"start",	  "start_c11",	      "*@pthread_create.?",
		"clone",	  "clone3",	      "__clone*",
		"runtime.goexit*"
	};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (glob_match(starts[i], function))
			return true;
	return false;
}

/* A null or wild frame pointer proves nothing in a program, so the outermost function decides. */
static bool ends_early(const struct stack_sample *sample, const struct symbol *functions)
{
	int last = sample->depth - 1;

	return last >= 0 && is_user_code_address(sample->frames[last]) &&
	       !starts_a_thread(functions[last].name);
}

static void consume(struct stack_sample *sample)
{
	struct symbol functions[MAX_STACK_DEPTH];

	for (int i = 0; i < sample->depth; i++)
		functions[i] = function_at(sample->frames[i]);
	sample->cut |= ends_early(sample, functions);
	if (profile_merge_add(sample, functions))
		profile_stacks.merged[sample->source]++;
	else
		profile_stacks.unmerged[sample->source]++;
	sample->time = ticks_to_ns(sample->time - clock_info.boot_ticks);
	profile_stream_sample(sample, functions);
}

static void profile_drain_thread(void *unused)
{
	for (;;) {
		wait_event(&recording_starts, READ_ONCE(profile_stacks_recording));
		sleep_ns(clamp(PERIODS_PER_DRAIN * profile_stack_consumer.period_ns,
			       SHORTEST_DRAIN_NS, LONGEST_DRAIN_NS));
		mutex_lock(&profile_stacks.mutex);
		profile_rings_drain(consume, NULL);
		profile_stream_flush();
		mutex_unlock(&profile_stacks.mutex);
	}
}

void profile_stacks_settle(void)
{
	struct stack_totals *all = &profile_stacks.all;
	struct sample_counts counts;
	int cpu;

	profile_rings_drain(consume, profile_stacks.cpus);
	*all = (struct stack_totals){ 0 };
	for_each_online_cpu(cpu) {
		for (int source = 0; source < NR_STACK_SOURCES; source++) {
			all->of[source].taken += profile_stacks.cpus[cpu].of[source].taken;
			all->of[source].lost += profile_stacks.cpus[cpu].of[source].lost;
		}
	}
	counts = sampler_counts(&profile_stack_consumer, ALL_CPUS);
	profile_stream_totals(all, &counts, profile_stacks.sampled_cpus & ~sampler_nmi_cpus());
	profile_stream_flush();
}

static void set_recording(bool on)
{
	cpuset_t cpus = on ? profile_stacks_chosen_cpus() : 0;

	WRITE_ONCE(profile_stacks_recording, on);
	profile_stacks.sampled_cpus |= cpus;
	sampler_select(&profile_stack_consumer, cpus);
}

void profile_stacks_update(void)
{
	bool on = profile_collecting() && !profile_paused();

	if (!on && !profile_stacks_recording)
		return;
	mutex_lock(&profile_stacks.mutex);
	set_recording(on);
	if (!on)
		profile_stacks_settle();
	mutex_unlock(&profile_stacks.mutex);
	wake_up_all(&recording_starts);
}

static int reset_verb(struct output *out, int argc, const char **argv)
{
	struct stack_profile *profile = &profile_stacks;
	bool was_on = profile_stacks_recording;

	mutex_lock(&profile->mutex);
	set_recording(false);
	profile_rings_clear();
	profile_merge_clear();
	profile_stream_reset();
	profile->sampled_cpus = profile->nr_markers = 0;
	for (int source = 0; source < NR_STACK_SOURCES; source++)
		profile->merged[source] = profile->unmerged[source] = 0;
	profile_stacks_settle();
	set_recording(was_on);
	mutex_unlock(&profile->mutex);
	wake_up_all(&recording_starts);
	return 0;
}
DEFINE_KPCTL_VERB(opclear, reset_verb, 0, 0, "", "forget the stacks and markers so far");

static void add_marker(const char *text)
{
	u64 now = uptime_ns();
	struct marker *marker;

	mutex_lock(&profile_stacks.mutex);
	marker = &profile_stacks.markers[profile_stacks.nr_markers++ % MARKERS_KEPT];
	marker->time_ns = now;
	marker->cpu = smp_processor_id();
	format(marker->text, sizeof(marker->text), "%s", text);
	profile_stream_marker(marker);
	mutex_unlock(&profile_stacks.mutex);
}

static int stacks_init(struct output *out)
{
	if (!profile_rings_init() || !profile_merge_init() ||
	    !thread_start("stack_drain", ANY_CPU, profile_drain_thread, NULL))
		return fail(out,
			    "out of memory for stack sampling; give the node more, or fewer CPUs");
	return 0;
}
DEFINE_PROFILE_FACILITY(stacks, .init = stacks_init, .pause_changed = profile_stacks_update,
			.collecting_changed = profile_stacks_update, .marker = add_marker);
