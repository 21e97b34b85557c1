/*
 * All that the profilers need of the kernel around them. Documentation/porting.md explains it.
 *
 * This kernel's port is <lego/profile/native.h>, inline wherever a probe uses it. In the kit the
 * names are the functions of <lego/profile/foreign.h>, which a porter writes.
 *
 * Made from those in the kit, and single instructions here. An interrupt cannot split them:
 *   PORT_DEFINE_PER_CPU(type, name), PORT_DECLARE_PER_CPU(type, name)        all zeros at first
 *   port_per_cpu_ptr(pointer, cpu), port_this_cpu_ptr(pointer)
 *   port_this_cpu_read(variable), port_this_cpu_write(variable, value), port_this_cpu_add(...)
 *   port_local_add(word, more), port_local_cmpxchg(word, old, new)     for a u64 of this CPU's own
 *   port_write_begin(&context), port_write_end(token)      the task stays on its CPU in between
 */
#ifndef LEGO_PROFILE_PORT_H
#define LEGO_PROFILE_PORT_H

#include <lib/types.h>

#define PORT_IN_IRQ 1
#define PORT_IN_NMI 2
#define PORT_NO_TIMER (-1)

enum port_stream {
	PORT_STREAM_SAMPLES,
	PORT_STREAM_TRACE
};

struct symbol;

#ifdef PROFILE_KIT
#include <lego/profile/foreign.h>
#else
#include <lego/profile/native.h>
#endif

/* The port calls this when a CPU's timer expires: on that CPU, with interrupts off. */
void profile_timer_expired(const port_regs_t *regs);

/*
 * Drains each stream that is due, and returns the tick at which to call it again; U64_MAX until
 * port_wake_drain(). A port calls it from anywhere that port_stream_write() works; it takes no turn
 * behind a report. If it is never called, the rings are drained when a profiler stops.
 */
u64 profile_drain(void);

/* Short cuts that only this kernel's port has. */
#ifdef PROFILE_KIT
#define port_peek(variable) READ_ONCE(variable)
#define port_this_cpu_peek(variable) port_this_cpu_read(variable)
#define port_this_cpu_inc(variable) port_this_cpu_add(variable, 1)
#define port_cpu_is_polling() false
#define port_code_is_outermost(address) false
#define port_phase(name) ((void)0)
#define port_has_self_time() (port_task_words() != NULL)
#define port_covered_ticks() (port_has_self_time() ? READ_ONCE(*port_task_words()) : 0)
#define port_cover_ticks(ticks) \
	(port_has_self_time() ? port_local_add(port_task_words(), ticks) : (void)0)
#endif

#define port_per_cpu(variable, cpu) (*port_per_cpu_ptr(&(variable), cpu))
#define port_for_each_cpu(cpu) for ((cpu) = 0; (cpu) < port_nr_cpus(); (cpu)++)

#endif
