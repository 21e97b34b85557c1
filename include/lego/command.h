/* One parser and one command table, for the command line, the console and the control channel. */
#ifndef LEGO_COMMAND_H
#define LEGO_COMMAND_H

#include <lego/output.h>
#include <lego/registry.h>

#define COMMAND_MAX 4096
#ifndef MAX_WORDS
#define MAX_WORDS 256
#endif

/* argv holds the words after the command's name. Returns 0, or the result of fail(). */
typedef int command_function_t(struct output *out, int argc, const char **argv);

struct command {
	const char *name;
	command_function_t *run;
	int min_arguments, max_arguments;
	const char *usage, *help;
};

#define DEFINE_COMMAND_OF(kind, name, ...)                                          \
	static const struct command kind##_##name##_entry = { #name, __VA_ARGS__ }; \
	REGISTER(kind, name, kind##_##name##_entry)

#define DEFINE_COMMAND(name, function, min_arguments, max_arguments, usage, help) \
	DEFINE_COMMAND_OF(command, name, function, min_arguments, max_arguments, usage, help)

/* A set of commands: the console's, a control file's verbs, the benchmarks, the workloads. */
struct command_table {
	const char *kind;   /* as registered */
	const char *noun;   /* what an entry is called in errors */
	const char *prefix; /* what is typed before its name */
	void *const *first, *const *end;
};

#define COMMAND_TABLE(kind, noun, prefix)                                      \
	(&(struct command_table){ #kind, noun, prefix, registry_edge(kind, 0), \
				  registry_edge(kind, 2) })

/* Runs the entry that argv[0] names. */
int command_dispatch(const struct command_table *table, struct output *out, int argc,
		     const char **argv);
void command_list(const struct command_table *table, struct output *out);

/* Splits the line in place, and runs it. */
int run_command(struct output *out, char *line);

/* As run_command, but only the words; the error is printed and the count is negative on failure. */
int command_split(struct output *out, char *line, const char **words);

/* Parses a number in a range; else fails, calling it `what`. */
int parse_argument(struct output *out, const char *what, const char *text, u64 low, u64 high,
		   u64 *value);

#endif
