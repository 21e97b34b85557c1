/*
 * The port as another kernel sees it: functions to write, and what the kit makes of them. Include
 * <lego/profile/port.h>. Documentation/porting.md, which is the kit's README, has the steps.
 */
#ifndef LEGO_PROFILE_FOREIGN_H
#define LEGO_PROFILE_FOREIGN_H

#include <lib/cpuset.h>
#include <lib/format.h>
#include <lib/math.h>

/* Required. Probes call these six from any context, so they must not lock or hold a probe. */

int port_cpu_id(void);
u64 port_ticks(void);		   /* one clock for all CPUs; never 0 */
unsigned long port_irq_save(void); /* nests; the task stays on its CPU until the restore */
void port_irq_restore(unsigned long flags);
int port_task_id(void);
const char *port_task_name(void);

/* Required, and never change. CPUs are numbered from 0, with no gaps. */

int port_nr_cpus(void);
u64 port_ticks_khz(void);

/* Required, and called only by a task that has interrupts on. */

/* Runs the function on each CPU, with interrupts off there, and waits for them all. */
void port_on_each_cpu(void (*function)(void *argument), void *argument);
void *port_alloc(size_t size);		/* zeroed and aligned to 64 bytes, or NULL */
void port_free(void *memory);		/* takes NULL too */
void port_write_line(const char *line); /* it has no newline */

/* All others are optional. src/defaults.c shows what happens without them. */

/* Whatever the port hands to profile_timer_expired(). The kit only passes it back. */
typedef void port_regs_t;

/* Returns how many CPUs, the first ones, get their timer as an NMI; or PORT_NO_TIMER. */
int port_timer_init(void);
/* This CPU's one-shot timer, with interrupts off. Once stopped, it sends nothing more. */
void port_timer_start(u64 deadline);
void port_timer_stop(void);
unsigned long port_regs_ip(const port_regs_t *regs);
bool port_cpu_is_idle(void); /* asked in the timer's interrupt */

/*
 * From the interrupted code, or from the caller if regs is NULL; innermost first. Give a return
 * address less one. Returns how many frames there are, and sets *cut if the stack goes on.
 */
int port_backtrace(const port_regs_t *regs, unsigned long *frames, int capacity, bool *cut);

/* The function that holds an address. Its name must stay where it is. */
bool port_symbol(unsigned long address, struct symbol *symbol);
bool port_symbol_at(unsigned int index, struct symbol *symbol); /* by rising address */
struct symbol port_kernel_text(void);
unsigned int port_mapping(unsigned long address); /* 0 is the kernel; else a program's file */
const char *port_mapping_path(unsigned int mapping);
unsigned long port_plain_address(unsigned long address); /* as the program itself calls it */

/* Files of samples and of events, for the host's tools. A write returns false if it failed. */
bool port_stream_present(enum port_stream stream);
bool port_stream_write(enum port_stream stream, const void *data, size_t size);
void port_wake_drain(void); /* profile_drain() wants to be called sooner than it said */

unsigned int port_context(void); /* PORT_IN_IRQ, PORT_IN_NMI or 0 */
int port_task_pid(void);
#define PORT_TASK_WORDS 4
u64 *port_task_words(void); /* the running task's, zeroed at its start; they give self time */
void port_relax(void);	    /* one turn of a wait for another task */

/* Around a benchmark, to keep its task on one CPU. */
int port_bench_begin(void);
void port_bench_end(int token);

/* For the reports' notes. */
int port_node_id(void);
bool port_counts_instructions(void);   /* a tick is one instruction */
const char *port_machine_name(void);   /* if times are simulated */
bool port_has_host(void);	       /* a hypervisor can take the CPU away */
const char *port_timer_caveat(void);   /* a sentence for below each table of samples */
const char *port_partial_reason(void); /* the run is ending early */
bool port_panicking(void);	       /* nothing may wait any more */

/* The rest is the kit's own. */

#define PORT_CACHE_LINE 64
#define PORT_UNPARKS_SAMPLER false

/* The linker's copy is CPU 0's. Until profile_kit_init() has made the others, all CPUs use it. */
#define PORT_DEFINE_PER_CPU(type, name) __section(".profile_percpu") __typeof__(type) name
#define PORT_DECLARE_PER_CPU(type, name) extern __typeof__(type) name

extern unsigned long profile_cpu_offsets[PORT_MAX_CPUS];

/* The asm hides from the compiler that the result lies outside the variable. */
static __always_inline void *profile_cpu_copy(const volatile void *pointer, int cpu)
{
	unsigned long address = (unsigned long)pointer;

	__asm__("" : "+r"(address));
	return (void *)(address + profile_cpu_offsets[cpu]);
}

#define port_per_cpu_ptr(pointer, cpu) ((__typeof__(pointer))profile_cpu_copy(pointer, cpu))
#define port_this_cpu_ptr(pointer) port_per_cpu_ptr(pointer, port_cpu_id())
#define port_this_cpu_read(variable) READ_ONCE(*port_this_cpu_ptr(&(variable)))

#define profile_on_this_cpu(statement)                   \
	do {                                             \
		unsigned long flags__ = port_irq_save(); \
		statement;                               \
		port_irq_restore(flags__);               \
	} while (0)

#define port_this_cpu_write(variable, value) \
	profile_on_this_cpu(WRITE_ONCE(*port_this_cpu_ptr(&(variable)), value))
#define port_this_cpu_add(variable, value) \
	profile_on_this_cpu(port_local_add(port_this_cpu_ptr(&(variable)), value))

/* Atomic, because an NMI can come while interrupts are off. */
#define port_local_add(word, more) ((void)__atomic_fetch_add(word, more, __ATOMIC_RELAXED))

static __always_inline bool port_local_cmpxchg(u64 *word, u64 from, u64 to)
{
	return __atomic_compare_exchange_n(word, &from, to, false, __ATOMIC_RELAXED,
					   __ATOMIC_RELAXED);
}

static __always_inline unsigned long port_write_begin(unsigned int *context)
{
	*context = port_context();
	return port_irq_save();
}

#define port_write_end(token) port_irq_restore(token)

/* A writer has interrupts off, so port_on_each_cpu() has waited for it. */
#define port_is_writing(cpu) false

#define ALL_CPUS cpuset_below(port_nr_cpus())
#define for_each_cpu_in(cpu, set) \
	port_for_each_cpu(cpu)    \
		if ((set) >> (cpu)&1)

#ifndef NSEC_PER_SEC
#define NSEC_PER_USEC 1000ULL
#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_SEC 1000000000ULL
#endif

extern u64 profile_boot_ticks;

#define port_boot_ticks() profile_boot_ticks
#define ticks_to_ns(ticks) scale(ticks, NSEC_PER_MSEC, port_ticks_khz())
#define ns_to_ticks(ns) scale(ns, port_ticks_khz(), NSEC_PER_MSEC)
#define uptime_ns() ticks_to_ns(port_ticks() - port_boot_ticks())
#define deadline_in_ms(ms) (port_ticks() + (ms)*port_ticks_khz())
#define clock_passed(deadline) (port_ticks() >= (deadline))
#define clock_unit() (port_counts_instructions() ? "instructions" : "ns")

#endif
