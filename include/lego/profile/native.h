/* This kernel's port of the profilers. Include <lego/profile/port.h>, which has the contract. */
#ifndef LEGO_PROFILE_NATIVE_H
#define LEGO_PROFILE_NATIVE_H

#include <asm/percpu.h>
#include <asm/traps.h>
#include <lego/clock.h>
#include <lego/panic.h>
#include <lego/preempt.h>
#include <lego/smp.h>

#define PORT_MAX_CPUS MAX_CPU_IDS
#define PORT_CACHE_LINE CACHE_LINE

#define port_nr_cpus() num_online_cpus()
#define port_cpu_id() smp_processor_id()
#define port_on_each_cpu(function, argument) on_each_cpu(function, argument)
#define port_ticks() clock_ticks()
#define port_ticks_khz() (clock_info.khz)
#define port_irq_restore(flags) local_irq_restore(flags)

static __always_inline unsigned long port_irq_save(void)
{
	unsigned long flags;

	local_irq_save(flags);
	return flags;
}

void *port_alloc(size_t size);
void port_free(void *memory);
int port_task_id(void);
const char *port_task_name(void);

#define PORT_DEFINE_PER_CPU(type, name) DEFINE_PER_CPU(type, name)
#define PORT_DECLARE_PER_CPU(type, name) DECLARE_PER_CPU(type, name)
#define port_per_cpu_ptr(pointer, cpu) per_cpu_ptr(pointer, cpu)
#define port_this_cpu_ptr(pointer) this_cpu_ptr(pointer)
#define port_this_cpu_read(variable) this_cpu_read(variable)
#define port_this_cpu_write(variable, value) this_cpu_write(variable, value)
#define port_this_cpu_inc(variable) this_cpu_inc(variable)
#define port_this_cpu_add(variable, value) this_cpu_add(variable, value)

/*
 * Reads that the compiler may fold into a comparison. The first is made afresh at each turn of a
 * loop; the second relies on a clock read before it for that.
 */
#define port_peek(variable)                                                         \
	({                                                                          \
		asm volatile("" : "+m"(*(char(*)[sizeof(variable)]) & (variable))); \
		(variable);                                                         \
	})
#define port_this_cpu_peek(variable) (*(const u64 __seg_gs *)(unsigned long)&(variable))

/* The running thread's time in profile points' spans. A switch exchanges it. */
DECLARE_PER_CPU(u64, profile_covered_ticks);
#define port_has_self_time() true
#define port_covered_ticks() port_this_cpu_peek(profile_covered_ticks)
#define port_cover_ticks(ticks) this_cpu_add(profile_covered_ticks, ticks)

static __always_inline void port_local_add(u64 *word, u64 more)
{
	asm volatile("addq %1, %0" : "+m"(*word) : "er"(more) : "cc");
}

static __always_inline bool port_local_cmpxchg(u64 *word, u64 old, u64 new)
{
	bool done;

	asm volatile("cmpxchgq %3, %1" : "=@ccz"(done), "+m"(*word), "+a"(old) : "r"(new));
	return done;
}

static __always_inline unsigned int context_of_depth(unsigned int depth)
{
	_Static_assert(PREEMPT_NMI == PREEMPT_IRQ << 8 && PORT_IN_IRQ == 1 && PORT_IN_NMI == 2, "");

	/* The product moves the two bits to the top, side by side; what else it makes lies below. */
	return (depth & (PREEMPT_IRQ | PREEMPT_NMI)) * (1U << 14 | 1U << 7) >> 30;
}

/* Turns preemption off and reads the context, in one instruction. Interrupts stay on. */
static __always_inline unsigned long port_write_begin(unsigned int *context)
{
	unsigned int depth = PREEMPT_TRACE;

	asm volatile("xaddl %0, %%gs:%1" : "+r"(depth), "+m"(preempt_depth) : : "cc", "memory");
	*context = context_of_depth(depth);
	return 0;
}

static __always_inline void port_write_end(unsigned long token)
{
	preempt_count_add(-PREEMPT_TRACE);
	if (unlikely(this_cpu_read(need_resched)))
		preempt_if_possible();
}

/* Whether that CPU is between the two. In the kit, port_on_each_cpu() waits for such a CPU. */
static inline bool port_is_writing(int cpu)
{
	return READ_ONCE(per_cpu(preempt_depth, cpu)) & (PREEMPT_IRQ - PREEMPT_TRACE);
}

#define port_counts_instructions() clock_counts_instructions()
#define port_panicking() panic_in_progress()
#define port_boot_ticks() (clock_info.boot_ticks)
#define port_machine_name() (simulated() ? sim_machine_name() : NULL)

const char *port_partial_reason(void);

int port_bench_begin(void);
void port_bench_end(int token);

typedef struct pt_regs port_regs_t;

int port_task_pid(void);
void port_relax(void);
bool port_code_is_outermost(unsigned long address);
#define port_phase(name) exact_phase(name)

/* In these three, a program's addresses are user_code_address(). */
unsigned long port_regs_ip(const port_regs_t *regs);

/*
 * From the interrupted code, or from the caller if regs is NULL; innermost first. Each address lies
 * within its instruction, so a return address is given less one. Returns how many there are.
 */
int port_backtrace(const port_regs_t *regs, unsigned long *frames, int capacity, bool *cut);
bool port_symbol(unsigned long address, struct symbol *symbol);

bool port_symbol_at(unsigned int index, struct symbol *symbol);
struct symbol port_kernel_text(void);
unsigned int port_mapping(unsigned long address);
const char *port_mapping_path(unsigned int mapping);
unsigned long port_plain_address(unsigned long address);
int port_node_id(void);
void port_wake_drain(void);

/* The scheduler and the interrupts' entry call sampler_unpark(), so an idle CPU's timer can rest. */
#define PORT_UNPARKS_SAMPLER true

int port_timer_init(void);
void port_timer_start(u64 deadline);
void port_timer_stop(void);
bool port_cpu_is_idle(void);
bool port_cpu_is_polling(void);
bool port_has_host(void);
const char *port_timer_caveat(void);

bool port_stream_present(enum port_stream stream);

/* From a task; may sleep. False if the stream is broken. */
bool port_stream_write(enum port_stream stream, const void *data, size_t size);

#endif
