/* The "#!" line of a script. */
#include <lego/mm.h>
#include <lib/string.h>

#include "process.h"

#define SCRIPT_LINE_SIZE 256

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

int follow_script(struct exec_request *request, char *line, char *path)
{
	const struct text *old = &request->strings;
	size_t skipped = strlen(old->bytes) + 1;
	struct text new = { 0 };
	char *end, *argument;

	line[SCRIPT_LINE_SIZE - 1] = 0;
	for (end = strchr(line, '\n') ?: line + strlen(line); is_blank(end[-1]);)
		end--;
	*end = 0;
	for (line += 2; is_blank(*line);)
		line++;
	for (argument = line; *argument && !is_blank(*argument);)
		argument++;
	while (is_blank(*argument))
		*argument++ = 0;
	if (!*line)
		return -ENOEXEC;
	text_append(&new, line, strlen(line) + 1);
	text_append(&new, argument, *argument ? strlen(argument) + 1 : 0);
	text_append(&new, path, strlen(path) + 1);
	text_append(&new, old->bytes + skipped, old->length - skipped);
	kfree(old->bytes);
	request->strings = new;
	request->argc += 1 + !!*argument;
	memcpy(path, line, strlen(line) + 1);
	return new.failed ? -ENOMEM : 0;
}
