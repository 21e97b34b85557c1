/* Line editing: arrows, Home, End, Delete, Backspace, Ctrl-A/B/C/D/E/F/K/N/P/U/W and history. */
#include <lego/command.h>
#include <lego/printk.h>
#include <lib/string.h>

#include "console.h"

#define HISTORY_LINES 16
#define VISIBLE_COLUMNS 72
#define CTRL(letter) ((letter)&0x1f)
#define KEY_ESCAPE 0x1b
#define KEY_BACKSPACE 0x7f
#define KEY_DELETE 0x100

struct editor {
	char *line;
	size_t length, cursor;
	unsigned int recalled; /* how many lines back in the history */
	bool overflowed;
};

static char history[HISTORY_LINES][COMMAND_MAX];
static unsigned int lines_entered;

/* Turns the terminal's escape sequences into the control keys that mean the same. */
static int read_key(void)
{
	static const char finals[] = "ABCDHF", keys[] = "PNFBAE";
	static bool after_return;
	int byte = input_read(SERIAL_CONSOLE), number = 0;

	if (byte == '\n' && after_return)
		byte = input_read(SERIAL_CONSOLE);
	after_return = byte == '\r';
	if (byte != KEY_ESCAPE)
		return byte;
	byte = input_read(SERIAL_CONSOLE);
	if (byte != '[' && byte != 'O')
		return byte;
	while ((byte = input_read(SERIAL_CONSOLE)) >= '0' && byte <= ';')
		number = number ?: byte;
	if (byte == '~')
		return number == '3' ? KEY_DELETE :
		       number == '1' ? CTRL('A') :
		       number == '4' ? CTRL('E') :
				       0;
	return byte && strchr(finals, byte) ? CTRL(keys[strchr(finals, byte) - finals]) : 0;
}

static void draw(const struct editor *editor)
{
	size_t first = editor->cursor > VISIBLE_COLUMNS ? editor->cursor - VISIBLE_COLUMNS : 0;
	size_t shown = min(editor->length - first, (size_t)VISIBLE_COLUMNS);
	char text[VISIBLE_COLUMNS + 32];

	format(text, sizeof(text), PROMPT "%.*s", (int)shown, editor->line + first);
	if (first + shown > editor->cursor)
		format_append(text, sizeof(text), "\033[%zuD", first + shown - editor->cursor);
	console_set_prompt(text);
}

static void erase(struct editor *editor, size_t from, size_t to)
{
	to = min(to, editor->length);
	memmove(editor->line + from, editor->line + to, editor->length - to);
	editor->length -= to - from;
	editor->cursor = from;
}

static void insert(struct editor *editor, char c)
{
	char *at = editor->line + editor->cursor;

	editor->overflowed |= editor->length == COMMAND_MAX - 1;
	if (editor->overflowed)
		return;
	memmove(at + 1, at, editor->length++ - editor->cursor++);
	*at = c;
}

static void recall(struct editor *editor, unsigned int back)
{
	if (back > min(lines_entered, (unsigned int)HISTORY_LINES))
		return;
	editor->recalled = back;
	editor->length = format(editor->line, COMMAND_MAX, "%s",
				back ? history[(lines_entered - back) % HISTORY_LINES] : "");
	editor->cursor = editor->length;
}

static size_t word_start(const struct editor *editor)
{
	size_t at = editor->cursor;

	while (at && editor->line[at - 1] == ' ')
		at--;
	while (at && editor->line[at - 1] != ' ')
		at--;
	return at;
}

static void edit(struct editor *editor, int key)
{
	size_t cursor = editor->cursor, left = cursor - !!cursor;

	if (key == KEY_BACKSPACE || key == CTRL('H'))
		erase(editor, left, cursor);
	else if (key == KEY_DELETE || key == CTRL('D'))
		erase(editor, cursor, cursor + 1);
	else if (key == CTRL('A') || key == CTRL('E'))
		editor->cursor = key == CTRL('A') ? 0 : editor->length;
	else if (key == CTRL('B') || key == CTRL('F'))
		editor->cursor = key == CTRL('B') ? left : min(cursor + 1, editor->length);
	else if (key == CTRL('K'))
		erase(editor, cursor, editor->length);
	else if (key == CTRL('U') || key == CTRL('W'))
		erase(editor, key == CTRL('U') ? 0 : word_start(editor), cursor);
	else if (key == CTRL('C'))
		*editor = (struct editor){ .line = editor->line };
	else if (key == CTRL('P') || key == CTRL('N'))
		recall(editor, editor->recalled + (key == CTRL('P') ? 1 : -1));
	else if (key >= ' ' || key == '\t')
		insert(editor, key == '\t' ? ' ' : key);
}

bool editor_read_line(char *line)
{
	struct editor editor = { .line = line };
	int key;

	for (;;) {
		draw(&editor);
		key = read_key();
		if (key != '\r' && key != '\n' && (key != CTRL('D') || editor.length)) {
			edit(&editor, key);
		} else if (editor.overflowed) {
			pr_warn("the line was dropped: a command has at most %d bytes\n",
				COMMAND_MAX - 1);
			editor = (struct editor){ .line = line };
		} else {
			break;
		}
	}
	console_set_prompt(NULL);
	line[editor.length] = 0;
	if (editor.length)
		memcpy(history[lines_entered++ % HISTORY_LINES], line, editor.length + 1);
	return key != CTRL('D');
}
