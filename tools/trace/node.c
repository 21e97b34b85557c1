/* Reads the lines with which a trace describes its node, its events and its symbols. */
#include <ctype.h>

#include <lib/sort.h>
#include <lib/symbol_table.h>

#include "node.h"

static struct node *looked_up;

static void add_type(struct node *node, unsigned int id, const char *name, const char *fields)
{
#define AS_NAME(name) #name,
	static const char *const known[] = { "", KNOWN_EVENTS(AS_NAME) };
	struct event_type *type = &node->types[id];
	const char *colon = strchr(fields, ':');

	*type = (struct event_type){ .is_span = colon && colon[1] == 'd' };
	snprintf(type->name, sizeof(type->name), "%s", name);
	for (char *at = type->name; *at; at++)
		*at = isalnum((u8)*at) || *at == '_' ? *at : '?';
	snprintf(type->fields, sizeof(type->fields), "%s", fields);
	for (size_t kind = 0; kind < ARRAY_SIZE(known); kind++)
		if (!strcmp(name, known[kind]))
			type->kind = kind;
	node->is_rpc_event[id] = type->kind >= EVENT_rpc_send && type->kind <= EVENT_rpc_return;
}

static void add_symbol(struct node *node, unsigned long start, unsigned long size, const char *name)
{
	if (node->nr_symbols % 1024 == 0)
		node->symbols =
			resize(node->symbols, (node->nr_symbols + 1024) * sizeof(struct symbol));
	node->symbols[node->nr_symbols++] =
		(struct symbol){ strcpy(zeroed(strlen(name) + 1), name), start, size };
}

/* Lines that this version does not know are passed over. */
static void read_line(struct node *node, const char *line)
{
	char name[NAME_SIZE], fields[FIELDS_SIZE] = "";
	unsigned long start, size;
	unsigned int id;
	int rest = 0;

	if (sscanf(line, "symbol %lx %lx %n", &start, &size, &rest) == 2 && rest) {
		add_symbol(node, start, size, line + rest);
		return;
	}
	if (sscanf(line, "string %lx %63s", &start, name) == 2)
		strcpy(map_get(&node->strings, start, NAME_SIZE), name);
	else if (sscanf(line, "event %u %63s %191[^\n]", &id, name, fields) >= 2 &&
		 id >= TRACE_FIRST_EVENT && id < TRACE_MAX_EVENTS)
		add_type(node, id, name, fields);
	sscanf(line, "node %d", &node->id);
	sscanf(line, "cpus %d", &node->cpus);
	sscanf(line, "khz %llu", &node->khz);
	sscanf(line, "boot_ticks %llu", &node->boot_ticks);
	sscanf(line, "unit %63[a-z]", node->unit);
}

static void read_about(struct node *node, const struct trace_chunk *chunk)
{
	char *text = memcpy(zeroed(chunk->size + 1), chunk + 1, chunk->size);

	/* Names reach the user's terminal, which they must not steer. */
	for (char *at = text; *at; at++)
		*at = iscntrl((u8)*at) && *at != '\n' ? '?' : *at;
	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
		read_line(node, line);
	free(text);
}

static int compare_symbols(const void *a, const void *b)
{
	return COMPARE(((const struct symbol *)a)->start, ((const struct symbol *)b)->start);
}

static void start_pass(struct node *node, const struct trace_chunk *unread)
{
	node->pass = (struct pass){
		.unread = unread, .mark = S64_MIN, .newest = S64_MIN, .first_ticks = U64_MAX
	};
	for (int cpu = 0; cpu < node->cpus; cpu++)
		node->pass.streams[cpu] = (struct stream){
			.node = node, .cpu = cpu, .mark = S64_MIN, .mark_ticks = node->boot_ticks
		};
}

bool node_open(struct node *node, const char *path)
{
	const struct trace_chunk *chunk;

	file_open(&node->file, path);
	for (unsigned int id = 0; id < TRACE_MAX_EVENTS; id++)
		snprintf(node->types[id].name, NAME_SIZE, "event%u", id);
	add_type(node, TRACE_GAP, "gap", "");
	add_type(node, TRACE_GAP_END, "gap_end", "lost:u");
	while ((chunk = file_next(&node->file)) && chunk->kind == TRACE_CHUNK_ABOUT)
		read_about(node, chunk);
	if (node->id < 0 || node->id >= MAX_NODES || node->cpus < 1 ||
	    node->cpus > TRACE_MAX_CPUS || node->khz < 1000)
		return false;
	if (node->symbols)
		qsort(node->symbols, node->nr_symbols, sizeof(struct symbol), compare_symbols);
	node_set_clock(node, (struct clock_fit){ 0 });
	start_pass(node, chunk);
	return true;
}

void node_rewind(struct node *node)
{
	file_rewind(&node->file);
	start_pass(node, NULL);
}

void node_set_clock(struct node *node, struct clock_fit fit)
{
	node->fit = fit;
	node->clock = (struct node_clock){ .boot_ticks = node->boot_ticks,
					   .ns_per_tick = (1 + fit.slope) * 1e6 / node->khz,
					   .zero_ns = fit.offset + 0.5 };
}

static bool look_up(char type, unsigned long address, struct symbol *symbol)
{
	const struct symbol *found;

	if (type == 's') {
		*symbol = (struct symbol){ map_get(&looked_up->strings, address, NAME_SIZE),
					   address, 1 };
		return symbol->name[0];
	}
	found = find_symbol(looked_up->symbols, looked_up->nr_symbols, address);
	if (found)
		*symbol = *found;
	return found;
}

trace_lookup_t *node_lookup(struct node *node)
{
	looked_up = node;
	return look_up;
}
