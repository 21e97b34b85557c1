/* Tells the exact profile what instructions alone do not. The kernel runs alike with no plugin. */
#ifndef ASM_EXACT_H
#define ASM_EXACT_H

#include <asm/sim.h>
#include <lib/exact_abi.h>

#ifdef CONFIG_EXACT_PROFILE

extern struct exact_note exact_note_data;

#define exact_mark(kind, code)                                                \
	asm volatile inline("1: " code "\n.pushsection .exact_marks, \"a\"\n" \
			    ".quad 1b, %c0\n.popsection" ::"i"(kind)          \
			    : "memory")

#define exact_show(kind, pointer)                                                                 \
	asm volatile inline(                                                                      \
		"1: cmpb $0, %1\n.pushsection .exact_marks, \"a\"\n.quad 1b, %c0\n.popsection" :: \
			"i"(kind),                                                                \
		"m"(*(const char *)(pointer)), "r"(pointer)                                       \
		: "cc", "memory")

/* Only inside the simulator, where it takes no time and no other CPU can come between. */
static __always_inline void exact_note(enum exact_note_kind kind, u64 a, u64 b, u64 c, u64 d)
{
	exact_note_data = (struct exact_note){ kind, { a, b, c, d } };
	exact_mark(EXACT_NOTE, "nop");
}

sim_service_t sim_do_note_phase, sim_do_note_program, sim_do_note_exec, sim_do_note_probe;

#define exact_call(service, a, b, c, d)                                            \
	do {                                                                       \
		if (simulated())                                                   \
			sim_call(service, (u64)(a), (u64)(b), (u64)(c), (u64)(d)); \
	} while (0)

#else

#define exact_mark(kind, code) barrier()
#define exact_show(kind, pointer) ((void)0)
#define exact_note(kind, a, b, c, d) ((void)0)
#define exact_call(service, a, b, c, d) ((void)0)

#endif

/* A comparison takes each benchmark and each program by itself. NULL ends one. */
#define exact_phase(name) exact_call(sim_do_note_phase, name, 0, 0, 0)

#define exact_program(path, functions, count, bias) \
	exact_call(sim_do_note_program, path, functions, count, bias)

/* The calling thread has left its program for another. */
#define exact_exec() exact_call(sim_do_note_exec, 0, 0, 0, 0)

/* Sets *taken if the plugin is there, and will record the function's calls in the point. */
#define exact_probe(function, point, taken) exact_call(sim_do_note_probe, function, point, taken, 0)

#endif
