/* Where the console's commands come from: a script, or the keyboard. */
#include <lego/console.h>
#include <lego/cut_short.h>
#include <lego/files.h>
#include <lego/node.h>
#include <lego/printk.h>
#include <lego/sched.h>
#include <lib/string.h>
#include <lib/text.h>

#include "console.h"

#define LONGEST_SLEEP_MS (24 * 3600 * 1000)

void console_run(const char *line, size_t length)
{
	char words[COMMAND_MAX];

	while (length && (u8)line[length - 1] <= ' ')
		length--;
	if (!length || line[0] == '#' || is_cut_short())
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

	if (!initrd_find(".rc", &script))
		return false;
	for (struct lines lines = LINES_OF(script.data, script.size);
	     next_line(&lines, WHOLE_LINES);)
		console_run(lines.line, lines.length);
	return true;
}

void console_interact(void)
{
	static char line[COMMAND_MAX];

	if (!serial_present(SERIAL_CONSOLE))
		return;
	this_node.interactive = true;
	pr_info("Type `help` for the commands, and `poweroff` or Ctrl-D to end.\n");
	while (editor_read_line(line))
		console_run(line, strlen(line));
}

static int sleep_command(struct output *out, int argc, const char **argv)
{
	u64 ms = 0;

	if (parse_argument(out, "sleep: MS", argv[0], 0, LONGEST_SLEEP_MS, &ms))
		return -1;
	sleep_ms(ms);
	return 0;
}
DEFINE_COMMAND(sleep, sleep_command, 1, 1, "MS", "wait for so many milliseconds");
