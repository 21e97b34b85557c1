/* Every report, on a node that has little memory or none. */
#include <lego/files.h>
#include <lego/mm.h>
#include <lib/string.h>
#include <lib/text.h>

#include "ktest.h"

#define NOTHING_SPARED (-1)

struct listener {
	struct output output;
	bool in_table, spoiled;
	int errors, whole_tables, spoiled_but_ended;
};

static void listen(struct output *out, const char *line)
{
	struct listener *listener = container_of(out, struct listener, output);

	if (glob_match(ERROR_PREFIX "*", line)) {
		listener->errors++;
		listener->spoiled = listener->in_table;
	} else if (glob_match("End of *: rows=*", line)) {
		listener->spoiled_but_ended += listener->spoiled;
		listener->whole_tables++;
		listener->in_table = listener->spoiled = false;
	} else {
		listener->in_table = true;
	}
}

/* Leaves one free block of that order. Returns the others, as a list. */
static void **take_memory(int spared_order)
{
	void *spared = spared_order == NOTHING_SPARED ? NULL : alloc_pages(spared_order);
	void **last = NULL, **block;

	for (int order = MAX_ORDER; order >= 0; order--) {
		while ((block = alloc_pages(order))) {
			*block = last;
			last = block;
		}
	}
	kfree(spared);
	return last;
}

/* Returns how many tables it ended. */
static int run_starved(struct ktest *test, const char *verb, const char *object, int spared_order)
{
	struct listener listener = { .output.write_line = listen };
	void **taken = take_memory(spared_order), **block;
	char line[COMMAND_MAX];
	int status;

	format(line, sizeof(line), "%s %s", verb, object);
	status = run_command(&listener.output, line);
	while ((block = taken)) {
		taken = *block;
		free_pages(block);
	}
	if (!EXPECT_EQ(listener.spoiled_but_ended, 0) || !EXPECT_EQ(!!status, !!listener.errors))
		out_line(test->out, "# %s: in `%s %s`", test->name, verb, object);
	return status ? -1 : listener.whole_tables;
}

KTEST(reports_are_whole_or_fail_without_memory)
{
	static const char *const benchmarks[] = { "tlb", "rpc", "floor", "overhead" };
	const struct kernel_file *file;

	for_each_registered(file, file) {
		int with_plenty = run_starved(test, "cat", file->path, MAX_ORDER - 2);

		for (int order = NOTHING_SPARED; order < MAX_ORDER - 2; order += 2) {
			int tables = run_starved(test, "cat", file->path, order);

			EXPECT(tables < 0 || tables == with_plenty);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(benchmarks); i++)
		run_starved(test, "bench", benchmarks[i], NOTHING_SPARED);
}
