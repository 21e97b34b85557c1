/*
 * The part of `legoprof trace` that runs once for each event.
 *
 *	lego-trace VIEW [NAME=VALUE]... -- FILE...
 *
 * Events go to standard output. Standard error gets one JSON object: the facts of the merge and any
 * analysis, or {"error": ...} with status 2. tools/legoprof/trace/ checks the words and presents it.
 */
#include <errno.h>
#include <malloc.h>

#include <lib/text.h>

#include "misses.h"
#include "tracks.h"

struct view {
	const char *name;
	void (*on_event)(const struct event *event);
	void (*begin)(void), (*end)(void);
	void (*print)(FILE *out);
};

static void ignore_event(const struct event *event)
{
}

static const struct view views[] = {
	{ "text", text_event, text_begin, list_flush, NULL },
	{ "csv", csv_event, csv_begin, list_flush, NULL },
	{ "binary", binary_event, NULL, list_flush, NULL },
	{ "perfetto", perfetto_event, tracks_begin, tracks_end, NULL },
	{ "summary", ignore_event, NULL, NULL, NULL },
	{ "locks", locks_event, NULL, NULL, locks_print },
	{ "misses", misses_event, NULL, NULL, misses_print },
};

struct options options = {
	.nodes = U64_MAX, .cpus = U64_MAX, .from = S64_MIN, .to = S64_MAX, .slowest = 5
};

static struct node nodes[MAX_NODES];
static struct merge merge = { .flush_period = BY_WATERMARKS };
static char *event_patterns = (char[]){ "all" };
static const char *unreadable[MAX_NODES];
static int nr_unreadable;

static void take_option(char *word)
{
	int raw = options.raw;

	if (!strncmp(word, "events=", strlen("events=")))
		event_patterns = word + strlen("events=");
	else if (!sscanf(word, "nodes=%llu", &options.nodes) &&
		 !sscanf(word, "cpus=%llu", &options.cpus) &&
		 !sscanf(word, "thread=%llu", &options.thread) &&
		 !sscanf(word, "from=%lld", &options.from) &&
		 !sscanf(word, "to=%lld", &options.to) &&
		 !sscanf(word, "slowest=%d", &options.slowest) && !sscanf(word, "raw=%d", &raw) &&
		 !sscanf(word, "flush_period=%lld", &merge.flush_period))
		fatal("unknown option %s", word);
	options.raw = raw;
	options.slowest = clamp(options.slowest, 0, MAX_SLOWEST);
}

static void open_file(const char *path)
{
	struct node *node = zeroed(sizeof(*node));

	if (!node_open(node, path)) {
		if (node->file.other_version && !node->file.readable_to)
			fatal("%s has trace format %u, and this legoprof reads format %d; "
			      "use the legoprof that made it",
			      path, node->file.other_version, TRACE_VERSION);
		unreadable[nr_unreadable++] = path;
	} else if (nodes[node->id].cpus) {
		fatal("%s and %s are both of node %d; remove one", nodes[node->id].file.path, path,
		      node->id);
	} else {
		nodes[node->id] = *node;
		for (int cpu = 0; cpu < node->cpus; cpu++)
			nodes[node->id].pass.streams[cpu].node = &nodes[node->id];
	}
	free(node);
}

static bool select_matching(const struct node *node, const char *pattern)
{
	bool found = false;

	for (int id = 0; id < TRACE_MAX_EVENTS; id++) {
		if (trace_event_matches(pattern, node->types[id].name))
			found = options.events[node->id][id] = true;
	}
	return found;
}

static void select_events(void)
{
	for (char *pattern = strtok(event_patterns, ","); pattern; pattern = strtok(NULL, ",")) {
		char names[700] = "";
		bool found = false;

		for (int i = 0; i < merge.nr_nodes; i++)
			found |= select_matching(merge.nodes[i], pattern);
		for (int id = TRACE_FIRST_EVENT; id < TRACE_MAX_EVENTS; id++)
			if (merge.nodes[0]->types[id].fields[0])
				format_append(names, sizeof(names), " %s",
					      merge.nodes[0]->types[id].name);
		if (!found)
			fatal("no event matches '%.100s'; this trace knows:%s", pattern, names);
	}
}

/* getrusage() would count the parent's peak too. */
static u64 peak_memory_kib(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	u64 kib = 0;

	while (status && fgets(line, sizeof(line), status))
		sscanf(line, "VmHWM: %llu", &kib);
	if (status)
		fclose(status);
	return kib;
}

static void print_facts(const struct view *view)
{
	fprintf(stderr, "{\"peak_kib\": %llu, \"unreadable\": [", peak_memory_kib());
	for (int i = 0; i < nr_unreadable; i++) {
		fputs(i ? ", " : "", stderr);
		json_string(stderr, unreadable[i]);
	}
	fputs("], ", stderr);
	facts_print(stderr, &merge);
	if (view->print) {
		fprintf(stderr, ", \"%s\": ", view->name);
		view->print(stderr);
	}
	fputs("}\n", stderr);
}

int main(int argc, char **argv)
{
	static char output_buffer[1 << 16];
	const struct view *view = NULL;
	int word = 2;

	/* Blocks come and go by the round; handing them back each time would cost page faults. */
	mallopt(M_TRIM_THRESHOLD, 256 << 20);
	setvbuf(stderr, NULL, _IOFBF, BUFSIZ);
	for (size_t i = 0; i < ARRAY_SIZE(views) && argc > 1; i++)
		view = strcmp(argv[1], views[i].name) ? view : &views[i];
	for (; word < argc && strcmp(argv[word], "--"); word++)
		take_option(argv[word]);
	if (!view || word + 1 >= argc || argc - word - 1 > MAX_NODES)
		fatal("usage: lego-trace VIEW [NAME=VALUE]... -- FILE...");
	while (++word < argc)
		open_file(argv[word]);
	for (int id = 0; id < MAX_NODES; id++)
		if (nodes[id].cpus)
			merge.nodes[merge.nr_nodes++] = &nodes[id];
	if (!merge.nr_nodes)
		fatal("%s is not a trace, or its description of the events, at byte 0, is damaged; "
		      "give a folder made by `legoprof run --trace EVENTS`",
		      unreadable[0]);
	for (int id = 0; id < MAX_NODES && options.nodes != U64_MAX; id++)
		if (options.nodes >> id & 1 && !nodes[id].cpus && view->on_event != misses_event)
			fatal("this run has no trace of node %d; `legoprof trace RUN --summary` lists its nodes",
			      id);
	/* The lists gather their own output, and another buffer would only copy it. */
	setvbuf(stdout, output_buffer, view->end == list_flush ? _IONBF : _IOFBF,
		sizeof(output_buffer));
	select_events();
	align_clocks(&merge);
	if (view->begin)
		view->begin();
	merge_run(&merge, view->on_event, NULL);
	if (view->end)
		view->end();
	if (fflush(stdout) || ferror(stdout))
		fatal("cannot write the events: %s", strerror(errno));
	print_facts(view);
	return 0;
}
