/*
 * lego-replay, which does the work on each page reference for `legoprof whatif`.
 *
 *	lego-replay FILE policies
 *	lego-replay FILE oracleGeneral
 *	lego-replay FILE MACHINE CACHE...
 *
 * Each of the last words is a list with commas. A machine is the numbers of struct machine, and a
 * cache is POLICY,SETS,WAYS,DELAY,SEED,CLASSIFY,WINDOW_TICKS[,OWNER_TO_KEEP_LOCAL]...
 */
#include <stdlib.h>
#include <string.h>

#include "../../managers/processor/pcache/model.h"
#include "cache.h"
#include "future.h"
#include "timing.h"

#define MAX_SETS (1 << 22)

/* Takes the list's first. */
static double number(char **list, double low, double high)
{
	char *text = strsep(list, ",") ?: "", *end;
	double value = strtod(text, &end);

	if (*end || end == text || !(value >= low && value <= high))
		die("'%s' is not a number from %g to %g", text, low, high);
	return value;
}

static struct cache *cache_from(int index, char *list, const char *path)
{
	struct setting setting = { .policy = strsep(&list, ",") };
	bool *is_kept_local = NULL;

	setting.sets = number(&list, 1, MAX_SETS);
	setting.ways = number(&list, 1, PCACHE_MAX_WAYS);
	setting.delay = number(&list, -1e18, 1e18);
	setting.seed = number(&list, 0, U32_MAX);
	setting.classifies = number(&list, 0, 1);
	setting.window_ticks = number(&list, 0, 1e18);
	if (list)
		setting.is_kept_local = is_kept_local = reserve(MAX_OWNERS);
	while (list)
		is_kept_local[(u32)number(&list, 1, MAX_OWNERS - 1)] = true;
	return cache_new(index, &setting, path);
}

static void replay(const char *path, char *costs, char **lists, int count)
{
	struct cache **caches = reserve(count * sizeof(*caches));
	struct stream *stream;

	machine.cpus = number(&costs, 1, PAGE_MAX_THREADS);
	machine.nodes = number(&costs, 1, MAX_NODES);
	machine.batch = number(&costs, 1, PCACHE_MAX_BATCH);
	for (size_t i = 3; i < sizeof(machine) / sizeof(double); i++)
		((double *)&machine)[i] = number(&costs, 0, 1e18);
	for (int i = 0; i < count; i++)
		caches[i] = cache_from(i, lists[i], path);
	for (stream = stream_open(path); stream_read(stream);) {
		const struct chunk *chunk = stream->newest;
		u64 due = stream->nr_chunks == MOST_CHUNKS ? stream->oldest->last_serial : 0;
		u64 needed = U64_MAX;

		due = chunk->ends_with_counts || !stream->file ? U64_MAX : due;
		for (int i = 0; i < count; i++)
			needed = min(needed, cache_run(caches[i], chunk, due));
		stream_drop_before(stream, needed);
	}
	for (int i = 0; i < count; i++)
		cache_finish(caches[i]);
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[2], "policies"))
		print_policies();
	else if (argc == 3 && !strcmp(argv[2], "oracleGeneral"))
		write_oracle_general(argv[1]);
	else if (argc > 3)
		replay(argv[1], argv[2], argv + 3, argc - 3);
	else
		die("this is a part of `legoprof whatif`; run that");
	if (fflush(stdout) || ferror(stdout))
		die("cannot write the result");
	return 0;
}
