/* Where the console's commands come from: a script, or the keyboard. */
#include <lego/console.h>
#include <lego/files.h>
#include <lego/node.h>
#include <lego/printk.h>
#include <lib/string.h>

#include "console.h"

void console_run(const char *line, size_t length)
{
	char words[COMMAND_MAX];

	while (length && (u8)line[length - 1] <= ' ')
		length--;
	if (!length || line[0] == '#')
		return;
	pr_info(PROMPT "%.*s\n", (int)length, line);
	if (format(words, sizeof(words), "%.*s", (int)length, line) >= sizeof(words))
		node_note_failure(
			fail(&log_output, "a command has at most %d bytes", COMMAND_MAX - 1));
	else
		node_note_failure(run_command(&log_output, words));
}

bool console_run_script(void)
{
	struct cpio_file script;
	const char *text;

	if (!initrd_find(".rc", &script))
		return false;
	text = script.data;
	for (size_t at = 0, end; at < script.size; at = end + 1) {
		for (end = at; end < script.size && text[end] != '\n';)
			end++;
		console_run(text + at, end - at);
	}
	return true;
}

void console_interact(void)
{
	static char line[COMMAND_MAX];

	this_node.interactive = true;
	pr_info("Type `help` for the commands, and `poweroff` or Ctrl-D to end.\n");
	while (editor_read_line(line))
		console_run(line, strlen(line));
}
