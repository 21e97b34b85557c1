/* Where a program's threads are, for a crash or a run that is cut short. */
#include <lego/printk.h>
#include <lego/symbols.h>
#include <lego/user.h>
#include <lib/string.h>
#include <lib/user_stack.h>

#include "programs.h"

#define THREADS_SHOWN 16
#define CALLERS_SHOWN 4
#define MAX_FRAMES 16
#define SEARCHED_WORDS 512

/* Code comes from the file, since a thread that has waited long has little of it in the pcache. */
static bool read_word(unsigned long address, unsigned long *value)
{
	return program_read_code(user_code_address(current->code, address), value) ||
	       read_user_nofault(address, value);
}

static const struct user_memory memory = { read_word, user_function_at, user_unwind_rule_at };

/* A call can be a function's last instruction, so a caller is named by the byte before. */
static void show_frame(unsigned long address, bool is_caller, bool is_certain)
{
	struct symbol function = { "?", address, 0 };

	user_function_at(address - is_caller, &function);
	pr_info(" [<%016lx>] %s%s+0x%lx/0x%lx\n", address, is_certain ? "" : "? ", function.name,
		address - function.start, function.size);
}

/*
 * A thread that waits is deep in the C library, which has no frame pointers. So, as in Linux, any
 * other return address on the stack is shown too, behind a "?": it may be left from an earlier call.
 */
static void show_frames(const struct pt_regs *regs)
{
	unsigned long sp = ALIGN_DOWN(regs->sp, sizeof(long)), frames[MAX_FRAMES], word;
	int words = 0, depth, shown = 1, guessed = 0;

	/* This also brings the stack back into the pcache, for the walk. */
	while (words < SEARCHED_WORDS && !get_user(word, sp + words * sizeof(word)))
		words++;
	depth = user_stack_walk(&memory, (struct code_place){ regs->ip, regs->sp, regs->bp },
				frames, MAX_FRAMES);
	show_frame(regs->ip, false, true);
	for (int i = 0; i < words && !get_user(word, sp + i * sizeof(word)); i++) {
		if (shown < depth && word == frames[shown])
			show_frame(frames[shown++], true, true);
		else if (guessed < MAX_FRAMES &&
			 user_function_at(word - 1, &(struct symbol){ 0 }) &&
			 user_is_return_address(&memory, word) && ++guessed)
			show_frame(word, true, false);
	}
	while (shown < depth)
		show_frame(frames[shown++], true, true);
	if (depth == MAX_FRAMES)
		pr_info(" [cut]\n");
}

void user_thread_show_backtrace(void)
{
	static DEFINE_MUTEX(backtrace_mutex);
	static int count;

	mutex_lock(&backtrace_mutex);
	if (++count <= THREADS_SHOWN) {
		pr_info("Thread %d of %s. Call trace:\n", this_user_thread()->id,
			this_process()->path);
		show_frames(user_regs());
	} else if (count == THREADS_SHOWN + 1) {
		pr_info("Only the first %d threads are shown.\n", THREADS_SHOWN);
	}
	mutex_unlock(&backtrace_mutex);
}

void user_thread_append_place(char *text, size_t size)
{
	const struct pt_regs *regs = user_regs();
	unsigned long frames[CALLERS_SHOWN + 1], word,
		code = user_code_address(current->code, regs->ip);
	struct symbol function;
	int depth;

	if (symbol_lookup(code, &function) && function.size)
		format_append(text, size, " in %pS", (void *)code);
	else if (symbol_lookup(code, &function))
		format_append(text, size, " in %s", function.name);
	format_append(text, size, " at ip %#lx, thread %d", regs->ip, this_user_thread()->id);
	/* The walk sees only what is in the pcache. */
	get_user(word, regs->sp);
	get_user(word, regs->sp + PAGE_SIZE);
	depth = user_stack_walk(&memory, (struct code_place){ regs->ip, regs->sp, regs->bp },
				frames, ARRAY_SIZE(frames));
	for (int i = 1; i < depth; i++) {
		/* A name that is cut off cannot be demangled. */
		if (!symbol_lookup(user_code_address(current->code, frames[i] - 1), &function) ||
		    strlen(text) + strlen(function.name) + sizeof("; callers: ") > size)
			break;
		format_append(text, size, "%s %s", i > 1 ? " <" : "; callers:", function.name);
	}
}
