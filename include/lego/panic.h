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

/* Prints more after the backtrace. The other CPUs have stopped anywhere, so it takes no lock. */
struct panic_report {
	void (*print)(void);
};

#define DEFINE_PANIC_REPORT(function)                                      \
	static const struct panic_report function##_report = { function }; \
	REGISTER(panic_report, function, function##_report)

/* True once a CPU has panicked. Only that CPU runs on, and it must take no lock. */
bool panic_in_progress(void);

/* For the NMI handler: halts this CPU if another has panicked. */
void panic_stop_if_asked(void);

/* Prints this CPU's thread and backtrace, from regs or from the caller. */
void show_cpu(const struct pt_regs *regs);

#endif
