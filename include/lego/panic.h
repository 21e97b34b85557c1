/* Stopping the node with a report. */
#ifndef LEGO_PANIC_H
#define LEGO_PANIC_H

#include <asm/traps.h>

#define EXIT_FAILED 1
#define EXIT_PANIC 2

/* regs is where the trouble is; NULL means the caller. */
__noreturn __printf(2, 3) void panic_at(const struct pt_regs *regs, const char *fmt, ...);

#define panic(...) panic_at(NULL, __VA_ARGS__)
#define BUG_ON(condition)                                                          \
	do {                                                                       \
		if (unlikely(condition))                                           \
			panic("BUG at %s:%d: %s", __FILE__, __LINE__, #condition); \
	} while (0)

/* Prints more after the backtrace. The other CPUs have stopped anywhere, so it must not wait. */
struct panic_report {
	void (*print)(void);
};

#define DEFINE_PANIC_REPORT(function)                                      \
	static const struct panic_report function##_report = { function }; \
	REGISTER(panic_report, function, function##_report)

extern int panicking_cpu; /* its number + 1, or 0 */

/*
 * True once a CPU has panicked. Only that CPU runs on, with interrupts off. So that it can print
 * the closing reports, every lock then lets it through, and kmalloc() and on_each_cpu() still work.
 */
static inline bool panic_in_progress(void)
{
	return READ_ONCE(panicking_cpu);
}

/* Halts this CPU if another has panicked. */
void panic_stop_if_asked(void);

/* For a caller that would skip a lock: true on the panicking CPU. Any other stops here. */
static inline bool panic_lets_through(void)
{
	if (likely(!panic_in_progress()))
		return false;
	panic_stop_if_asked();
	return true;
}

/* Runs the function here, once with each CPU's per-CPU variables. */
void panic_on_each_cpu(void (*function)(void *argument), void *argument);

/* Prints this CPU's thread and backtrace, from regs or from the caller. */
void show_cpu(const struct pt_regs *regs);

#endif
