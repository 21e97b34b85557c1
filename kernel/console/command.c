#include <lego/command.h>
#include <lego/left_out.h>
#include <lib/string.h>
#include <lib/text.h>

#define CONSOLE_COMMANDS COMMAND_TABLE(command, "command", "")

int command_dispatch(const struct command_table *table, struct output *out, int argc,
		     const char **argv)
{
	char names[512] = "";
	const char *choice;

	for (void *const *at = table->first; at < table->end; at++) {
		const struct command *command = *at;

		format_append(names, sizeof(names), "%s%s", names[0] ? ", " : "", command->name);
		if (!argc || strcmp(command->name, argv[0]))
			continue;
		if (argc - 1 < command->min_arguments || argc - 1 > command->max_arguments)
			return fail(out, "wrong number of arguments for '%s'; usage: %s%s %s",
				    argv[0], table->prefix, command->name, command->usage);
		return command->run(out, argc - 1, argv + 1);
	}
	choice = names[0] ? "one of " : "(this build has none)";
	if (!argc)
		return fail(out, "name a %s; usage: %s%s%s", table->noun, table->prefix, choice,
			    names);
	if (fail_if_left_out(out, table->kind, argv[0]))
		return -1;
	return fail(out, "unknown %s '%.200s'; usage: %s%s%s", table->noun, argv[0], table->prefix,
		    choice, names);
}

void command_list(const struct command_table *table, struct output *out)
{
	for (void *const *at = table->first; at < table->end; at++) {
		const struct command *command = *at;
		char synopsis[128];

		format(synopsis, sizeof(synopsis), "%s%s %s", table->prefix, command->name,
		       command->usage);
		out_line(out, "  %-36s %s", synopsis, command->help);
	}
}

int command_split(struct output *out, char *line, const char **words)
{
	int count = split_words(line, words, MAX_WORDS);

	if (count == SPLIT_TOO_MANY_WORDS)
		return fail(out, "a command has at most %d words", MAX_WORDS);
	if (count == SPLIT_OPEN_QUOTE)
		return fail(out, "a quote is not closed");
	return count;
}

int run_command(struct output *out, char *line)
{
	const char *words[MAX_WORDS];
	int count = command_split(out, line, words);

	return count <= 0 ? count : command_dispatch(CONSOLE_COMMANDS, out, count, words);
}

int parse_argument(struct output *out, const char *what, const char *text, u64 low, u64 high,
		   u64 *value)
{
	u64 parsed;

	if (!parse_number(text, &parsed) || parsed < low || parsed > high)
		return fail(out, "%s must be a number from %llu to %llu, not '%.200s'", what, low,
			    high, text);
	*value = parsed;
	return 0;
}

static int help_command(struct output *out, int argc, const char **argv)
{
	out_line(out, "Commands:");
	command_list(CONSOLE_COMMANDS, out);
	return 0;
}
DEFINE_COMMAND(help, help_command, 0, 0, "", "list the commands");
