/*
 * lego-replay, which does the work on each page reference for `legoprof whatif`. A policy may keep
 * state of its own, so each process replays one cache.
 *
 *	lego-replay FILE facts
 *	lego-replay FILE oracleGeneral
 *	lego-replay FILE SETS WAYS POLICY CLASSIFY WINDOW_TICKS [OWNER_TO_KEEP_LOCAL]...
 */
#include <stdlib.h>
#include <string.h>

#include "../../managers/processor/pcache/model.h"
#include "cache.h"

#define MAX_SETS (1 << 22)

static void print_facts(const char *path)
{
	struct stream stream;
	struct event event;
	u64 references = 0;

	for (stream_open(&stream, path); stream_next(&stream, &event);)
		references += event.kind == PAGE_RECENT;
	print_policies();
	printf("references %llu\n", references);
	for (int byte; (byte = getc(stream.file)) != EOF;)
		putchar(byte);
}

/* libCacheSim's records. A page that is freed and made again is another object. */
static void write_oracle_general(const char *path)
{
	const u32 *next = next_references(path);
	u64 *ids = reserve(MAX_PAGES * sizeof(*ids)), last_id = 0;
	struct stream stream;
	struct event event;
	u32 index = 0;

	for (stream_open(&stream, path); stream_next(&stream, &event);) {
		struct {
			u32 time;
			u64 id;
			u32 size;
			s64 next;
		} __packed record = { index, ids[event.page], PCACHE_LINE_SIZE, 0 };

		if (event.kind == PAGE_NEW || event.kind == PAGE_PAGED_OUT)
			ids[event.page] = ++last_id;
		if (event.kind != PAGE_RECENT)
			continue;
		record.next = next[index] == NEVER ? -1 : next[index] + 1LL;
		fwrite_unlocked(&record, sizeof(record), 1, stdout);
		index++;
	}
}

static u64 number(const char *text, u64 low, u64 high)
{
	char *end;
	u64 value = strtoull(text, &end, 10);

	if (*end || end == text || value < low || value > high)
		die("%s is not a number from %llu to %llu", text, low, high);
	return value;
}

int main(int argc, char **argv)
{
	bool *is_kept_local = argc > 7 ? reserve(MAX_OWNERS) : NULL;

	for (int i = 7; i < argc; i++)
		is_kept_local[number(argv[i], 1, MAX_OWNERS - 1)] = true;
	if (argc == 3 && !strcmp(argv[2], "facts"))
		print_facts(argv[1]);
	else if (argc == 3 && !strcmp(argv[2], "oracleGeneral"))
		write_oracle_general(argv[1]);
	else if (argc >= 7)
		replay(argv[1], &(struct setting){ number(argv[2], 1, MAX_SETS),
						   number(argv[3], 1, PCACHE_MAX_WAYS), argv[4],
						   is_kept_local, number(argv[5], 0, 1),
						   number(argv[6], 0, U64_MAX) });
	else
		die("this is a part of `legoprof whatif`; run that");
	if (fflush(stdout) || ferror(stdout))
		die("cannot write the result");
	return 0;
}
