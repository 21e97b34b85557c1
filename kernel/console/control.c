/*
 * The control channel, on the second serial port. A request is "ID COMMAND"; its answer is any
 * number of "ID > TEXT", then "ID = STATUS". Several run at once, beside the console.
 */
#include <lego/command.h>
#include <lego/console.h>
#include <lego/mutex.h>
#include <lego/panic.h>
#include <lib/string.h>

#include "console.h"

#define NR_SERVERS 4
#define ID_SIZE 24

struct answer {
	struct output output;
	char id[ID_SIZE];
};

/* Not a mutex: idle servers wait here for ever, and would top every lock profile. */
static struct wait_queue control_readers;
static bool control_being_read; /* atomic */

static DEFINE_MUTEX(control_write_mutex);

static void send_line(const char *id, char kind, const char *text)
{
	char line[LOG_LINE_MAX + ID_SIZE + 8];
	size_t length =
		min(format(line, sizeof(line), "%s %c %s", id, kind, text), sizeof(line) - 1);

	for (size_t i = 0; i < length; i++)
		if (line[i] == '\n')
			line[i] = '?';
	line[length] = '\n';
	mutex_lock(&control_write_mutex);
	serial_write(SERIAL_CONTROL, line, length + 1);
	mutex_unlock(&control_write_mutex);
}

static void write_answer(struct output *out, const char *line)
{
	send_line(container_of(out, struct answer, output)->id, '>', line);
}

/* Reads up to one of the end characters. Returns that one, negated if the text did not fit. */
static int read_until(char *text, size_t size, const char *ends)
{
	size_t length = 0;
	bool fits = true;
	u8 byte;

	while (!(byte = input_read(SERIAL_CONTROL)) || !strchr(ends, byte)) {
		fits &= length + 1 < size;
		if (fits)
			text[length++] = byte ?: ' ';
	}
	text[length] = 0;
	return fits ? byte : -byte;
}

static void serve(void *unused)
{
	for (;;) {
		struct answer answer = { .output.write_line = write_answer };
		char line[COMMAND_MAX] = "";
		int end, status;

		wait_event(&control_readers,
			   !__atomic_exchange_n(&control_being_read, true, __ATOMIC_ACQUIRE));
		end = read_until(answer.id, sizeof(answer.id), " \n");
		if (end == ' ' || end == -' ')
			end = read_until(line, sizeof(line), "\n");
		__atomic_store_n(&control_being_read, false, __ATOMIC_RELEASE);
		wake_up_one(&control_readers);
		if (end < 0)
			status = fail(&answer.output, "a command has at most %d bytes",
				      COMMAND_MAX - 1);
		else
			status = run_command(&answer.output, line);
		send_line(answer.id, '=', status ? "1" : "0");
	}
}

void control_start(void)
{
	if (!serial_present(SERIAL_CONTROL))
		return;
	serial_write(SERIAL_CONTROL, "ready\n", 6);
	for (int i = 0; i < NR_SERVERS; i++)
		BUG_ON(!thread_start("control", ANY_CPU, serve, NULL));
}
