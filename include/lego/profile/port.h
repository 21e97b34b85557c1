/*
 * All that the profilers need of the kernel around them. Documentation/porting.md explains it.
 *
 * This kernel's port is <lego/profile/native.h>, inline wherever a probe uses it. In the kit the
 * names are the functions of <lego/profile/foreign.h>, which a porter writes.
 *
 * Required:
 *   port_nr_cpus()                   CPUs are numbered from 0, with no gaps; at most PORT_MAX_CPUS
 *   port_cpu_id()                    stays true only while the task cannot migrate
 *   port_on_each_cpu(function, arg)  runs it on each CPU with interrupts off, and waits for all
 *   port_ticks()                     a clock that all CPUs share; never 0
 *   port_ticks_khz()
 *   port_irq_save()                  returns the flags for...
 *   port_irq_restore(flags)
 *   port_alloc(size)                 zeroed and aligned to 8 bytes at least, or NULL
 *   port_free(memory)                takes NULL too; an arena may do nothing
 *   port_write_line(line)            to the log, from a task; the line has no newline
 *   port_task_id()
 *   port_task_name()
 *
 * Made from those in the kit, and single instructions here. An interrupt cannot split them:
 *   PORT_DEFINE_PER_CPU(type, name), PORT_DECLARE_PER_CPU(type, name)        all zeros at first
 *   port_per_cpu_ptr(pointer, cpu), port_this_cpu_ptr(pointer)
 *   port_this_cpu_read(variable), port_this_cpu_write(variable, value), port_this_cpu_add(...)
 *   port_local_add(word, more), port_local_cmpxchg(word, old, new)     for a u64 of this CPU's own
 *   port_write_begin(&context), port_write_end(token)      the task stays on its CPU in between
 *
 * Optional, with the result that a port without them gives:
 *   port_context()                             0; else PORT_IN_IRQ and PORT_IN_NMI
 *   port_task_pid()                            0
 *   port_relax()                               nothing; one turn of a wait for another task
 *   port_counts_instructions()                 false; true if a tick is one instruction
 *   port_panicking()                           false; true if nothing may sleep any more
 *   port_regs_ip(regs)                         0; where a timer stopped the code
 *   port_backtrace(regs, frames, capacity, &cut)    the one frame of port_regs_ip(), and cut
 *   port_symbol(address, symbol)               false
 *   port_symbol_at(index, symbol)              false; the kernel's symbols, by rising address
 *   port_kernel_text()                         zeros; the kernel's code, as a symbol
 *   port_mapping(address)                      0, the kernel; else the number of a program's file
 *   port_mapping_path(mapping)                 ""
 *   port_plain_address(address)                the address; else what a program itself calls it
 *   port_task_words()                          NULL, and no self time; else u64s of the running task
 *   port_node_id()                             0
 *   port_wake_drain()                          nothing; profile_drain() wants to be called again
 *   port_timer_start(deadline), port_timer_stop()   no samples; see the sampler
 *   port_stream_present(stream), port_stream_write(stream, data, size)       no binary output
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
