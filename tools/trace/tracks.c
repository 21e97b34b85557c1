#include "tracks.h"

/* Readers take process 0 for the idle one, and a thread with its process's number for its first. */
#define FIRST_TRACK 100

static u64 last_id;

static void print_microseconds(const char *key, s64 ns)
{
	printf(",\"%s\":%s%lld.%03lld", key, ns < 0 ? "-" : "", llabs(ns) / 1000, llabs(ns) % 1000);
}

static void open_entry(char phase, const char *name, const struct track *track, s64 time)
{
	static const char *separator = "";

	printf("%s\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,\"name\":", separator, phase,
	       track->node + 1, track->id);
	json_string(stdout, name);
	print_microseconds("ts", time);
	separator = ",";
}

static void close_entry(const char *key, const char *text)
{
	printf(",\"args\":{\"%s\":", key);
	json_string(stdout, text);
	fputs("}}", stdout);
}

void tracks_begin(void)
{
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", stdout);
}

void tracks_end(void)
{
	fputs("\n]}\n", stdout);
}

void track_name(struct track *track, int node, const char *name)
{
	static int nr_tracks;
	static u64 named_nodes;
	char process[32] = "processor";

	track->node = node;
	track->id = FIRST_TRACK + nr_tracks++;
	open_entry('M', "thread_name", track, 0);
	close_entry("name", name);
	if (named_nodes >> node & 1)
		return;
	named_nodes |= 1ULL << node;
	if (node)
		snprintf(process, sizeof(process), "memory%d", node);
	open_entry('M', "process_name", track, 0);
	close_entry("name", process);
}

/* False if it starts inside an earlier slice, which has ended. */
static bool remember(struct track *track, s64 start, s64 end)
{
	int count = track->count;

	while (count && track->outermost[count - 1].start >= start)
		count--;
	if (count && track->outermost[count - 1].end > start)
		return false;
	if (count == SLICES_REMEMBERED) {
		track->outermost[1].start = track->outermost[0].start;
		memmove(track->outermost, track->outermost + 1,
			--count * sizeof(track->outermost[0]));
	}
	track->outermost[count].start = start;
	track->outermost[count].end = end;
	track->count = count + 1;
	return true;
}

struct anchor track_slice(struct track *track, const char *name, s64 start, s64 end,
			  const char *values)
{
	if (!remember(track, start, end)) {
		track_async(track, name, start, end, values);
		return (struct anchor){ 0 };
	}
	open_entry('X', name, track, start);
	print_microseconds("dur", end - start);
	close_entry("values", values);
	return (struct anchor){ track, start };
}

void track_async(const struct track *track, const char *name, s64 start, s64 end,
		 const char *values)
{
	last_id++;
	for (const char *phase = "be"; *phase; phase++) {
		open_entry(*phase, name, track, *phase == 'b' ? start : end);
		printf(",\"cat\":\"legoprof\",\"id2\":{\"local\":\"0x%llx\"}", last_id);
		close_entry("values", values);
	}
}

void track_instant(const struct track *track, const char *name, s64 time, const char *values)
{
	open_entry('i', name, track, time);
	fputs(",\"s\":\"t\"", stdout);
	close_entry("values", values);
}

/* Perfetto would silently turn round an arrow that goes back in time. */
void track_arrow(const char *name, struct anchor from, struct anchor to)
{
	if (!from.track || !to.track || to.time < from.time)
		return;
	last_id++;
	open_entry('s', name, from.track, from.time);
	printf(",\"cat\":\"rpc\",\"id\":%llu}", last_id);
	open_entry('f', name, to.track, to.time);
	printf(",\"cat\":\"rpc\",\"id\":%llu,\"bp\":\"e\"}", last_id);
}
