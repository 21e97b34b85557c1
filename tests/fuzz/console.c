/*
 * Fuzzes the kernel's console: the line editor, a script and the control channel, and behind them
 * the parser, the command table, the parameters and the files. The first byte picks the way in.
 */
#include <setjmp.h>

#include <asm/setup.h>
#include <lego/console.h>
#include <lego/files.h>
#include <lego/left_out.h>
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/printk.h>
#include <lego/wait.h>
#include <lib/text.h>

#include "../../kernel/console/console.h"
#include "input.h"

/* The limits on a line and on its words are met through a byte that repeats those before it. */
#define REPEAT 0xe7
#define LONGEST_INPUT (COMMAND_MAX + 1024)

struct node this_node;
struct boot_info boot_info;
const char *const build_left_out[][3] = { { "file", "/off/", "CONFIG_OFF" }, { NULL } };

static struct input typed;
static jmp_buf out_of_input;
static void (*control_server)(void *);

static u64 number, choice;
static struct param_list list;
static char text[PARAM_TEXT_MAX];

DEFINE_PARAM(number, "number", &number, 0, 1 << 20, "a number");
DEFINE_LIST_PARAM(list, "list", &list, 1, 64, "a list");
DEFINE_BOOT_TEXT(text, "text", text, "a text");
DEFINE_BOOT_CHOICE(choice, "choice", &choice, "a choice", "one", "two");

/* As `on NODE COMMAND` does: the other node must get the very same words. */
static int forward(struct output *out, int argc, const char **argv)
{
	const char *again[MAX_WORDS];
	char line[COMMAND_MAX];

	if (!join_words(line, sizeof(line), argc, argv))
		return -1;
	assert(split_words(line, again, MAX_WORDS) == argc);
	for (int i = 0; i < argc; i++)
		assert(!strcmp(argv[i], again[i]) &&
		       (argv[i] == split_redirect) == (again[i] == split_redirect));
	return 0;
}
DEFINE_COMMAND(on, forward, 0, MAX_WORDS, "WORDS", "quote the words again");
DEFINE_FILE(control, "/control", "takes any words", .write = forward);

/* As the kernel command line does. */
static int boot_command(struct output *out, int argc, const char **argv)
{
	return param_set(out, argv[0], true);
}
DEFINE_COMMAND(boot, boot_command, 1, 1, "NAME=VALUE", "set a parameter as at boot");

static int show_match(struct output *out, const char *pattern)
{
	return glob_match(pattern, "pcache_handle_fault") ? 0 : fail(out, "no %s", pattern);
}
DEFINE_FILE(match, "/match/", "matches a pattern", .show = show_match);

/* A request on the control channel is always ended: its server holds the channel until then. */
u8 input_read(enum serial_port port)
{
	if (typed.left)
		return take(&typed, 1);
	if (port == SERIAL_CONSOLE)
		longjmp(out_of_input, 1);
	return '\n';
}

void prepare_to_wait(struct wait_queue *queue, struct waiter *waiter)
{
	if (!typed.left)
		longjmp(out_of_input, 1);
}

void finish_wait(struct wait_queue *queue, struct waiter *waiter)
{
}

void wake_up_one(struct wait_queue *queue)
{
}

bool serial_present(enum serial_port port)
{
	return true;
}

/* The host reads the control channel by lines, so no text may break one. */
void serial_write(enum serial_port port, const char *bytes, size_t size)
{
	assert(memchr(bytes, '\n', size) == bytes + size - 1);
}

void console_set_prompt(const char *prompt)
{
	assert(!prompt || strlen(prompt) < LOG_LINE_MAX);
}

struct thread *thread_start(const char *name, int cpu, void (*function)(void *), void *argument)
{
	control_server = function;
	return (void *)&control_server;
}

/* Nobody would wake the one thread. */
void schedule_until(u64 deadline)
{
	abort();
}

void sleep_ns(u64 ns)
{
}

void node_note_failure(int status)
{
}

static size_t expand(u8 *to, struct input input)
{
	size_t size = 0;

	while (input.left && size < LONGEST_INPUT) {
		u8 byte = take(&input, 1);
		size_t period = byte == REPEAT ? 1 + take(&input, 1) % 4 : 0;

		if (!period || period > size)
			to[size++] = byte;
		else
			for (size_t left = 20 * take(&input, 1); left-- && size < LONGEST_INPUT;
			     size++)
				to[size] = to[size - period];
	}
	return size;
}

/* From a buffer of the exact size, so that ASan sees a read past its end. */
static void run_initrd(void)
{
	void *archive = memcpy(malloc(typed.left), typed.bytes, typed.left);

	boot_info.initrd_start = (u64)archive - DIRECT_MAP;
	boot_info.initrd_size = typed.left;
	console_run_script();
	boot_info.initrd_size = 0;
	free(archive);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	static u8 expanded[LONGEST_INPUT];
	struct input input = { bytes, size };
	u8 way = take(&input, 1) % 3;

	typed = (struct input){ expanded, expand(expanded, input) };
	control_start();
	if (way == 0)
		run_initrd();
	else if (!setjmp(out_of_input))
		way == 1 ? console_interact() : control_server(NULL);
	assert(number <= 1 << 20 && choice < 2 && strlen(text) < sizeof(text));
	for (int i = 0; i < list.count; i++)
		assert(list.values[i] >= 1 && list.values[i] <= 64);
	return 0;
}
