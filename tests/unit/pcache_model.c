/* The pcache's model and its policies, as the host compiles them, on one set. */
#include "unit.h"

#include "../../managers/processor/pcache/model.h"

#define WAYS 4

static struct pcache_line lines[WAYS];
static struct pcache_set set;
static bool accessed[WAYS];

struct pcache pcache = { .sets = &set, .nr_sets = 1, .ways = WAYS, .all_ways = (1 << WAYS) - 1 };

bool pcache_line_was_used(struct pcache_line *line)
{
	bool was = accessed[line - lines];

	accessed[line - lines] = false;
	return was;
}

static void use_policy(const char *name)
{
	const struct pcache_policy *policy;

	set = (struct pcache_set){ .lines = lines };
	for_each_registered(pcache_policy, policy)
		if (!strcmp(policy->name, name))
			pcache.policy = policy;
	assert_string_equal(pcache.policy->name, name);
}

/* Each letter is a page. */
static int misses(const char *policy, const char *pages)
{
	int count = 0;

	use_policy(policy);
	for (; *pages; pages++) {
		int way = 0;

		while (way < WAYS && !(set.used >> way & 1 && lines[way].address == (u64)*pages))
			way++;
		if (way == WAYS) {
			way = pcache_choose_way(&set, 0);
			pcache_take_way(&set, way);
			lines[way].address = *pages;
			count++;
		}
		accessed[way] = true;
	}
	return count;
}

static void known_strings_give_known_misses(void **state)
{
	assert_int_equal(misses("fifo", "abcdabeabcde"), 10); /* Belady's */
	assert_int_equal(misses("fifo", "abcdeabcde"), 10);
	assert_int_equal(misses("random", "abcdabcdabcd"), 4);
	/* The clock spares b, which was used again; fifo does not. */
	assert_int_equal(misses("lru", "abcdebfb"), 6);
	assert_int_equal(misses("fifo", "abcdebfb"), 7);
}

static void no_policy_takes_a_busy_way(void **state)
{
	const struct pcache_policy *policy;

	for_each_registered(pcache_policy, policy) {
		assert_int_equal(misses(policy->name, "abcd"), 4);
		for (int turn = 0; turn < 2000; turn++) {
			u64 busy = random_below(pcache.all_ways);
			int way = pcache_choose_way(&set, busy);

			assert_true((pcache.all_ways & ~busy) >> way & 1);
			pcache_take_way(&set, way);
			accessed[random_below(WAYS)] = true;
		}
	}
}

UNIT_MAIN(CASE(known_strings_give_known_misses), CASE(no_policy_takes_a_busy_way))
