/*
 * Books each CPU's time to irq, kernel, user or idle, for /prof/mpstat. Call these with interrupts
 * off. Naming the mode that the CPU is already in does no harm.
 */
#ifndef LEGO_CPU_TIME_H
#define LEGO_CPU_TIME_H

#include <asm/percpu.h>
#include <lego/clock.h>

enum cpu_mode {
	CPU_MODE_IDLE,
	CPU_MODE_IRQ,
	CPU_MODE_KERNEL,
	CPU_MODE_USER,
	NR_CPU_MODES
};

#ifdef CONFIG_PROFILING_SAMPLING

/* Own CPU. */
struct cpu_time {
	u64 mode, since;
	u64 ticks[NR_CPU_MODES];
	u64 earlier_user_ticks;	     /* that mpstat has taken out of `ticks` */
	u64 nmi_ticks[NR_CPU_MODES]; /* the part of `ticks` that NMI handlers took */
};

DECLARE_PER_CPU(struct cpu_time, profile_cpu_time);

/* Returns the mode that ends. */
static __always_inline enum cpu_mode profile_enter_mode(enum cpu_mode mode)
{
	u64 before = this_cpu_read(profile_cpu_time.mode), now = clock_ticks();

	this_cpu_add(profile_cpu_time.ticks[before], now - this_cpu_read(profile_cpu_time.since));
	this_cpu_write(profile_cpu_time.since, now);
	this_cpu_write(profile_cpu_time.mode, mode);
	return before;
}

/* Since boot. Another CPU's may be off by the span that is just being booked. */
static inline u64 cpu_user_ticks(int cpu)
{
	const struct cpu_time *time = per_cpu_ptr(&profile_cpu_time, cpu);
	u64 booked = READ_ONCE(time->earlier_user_ticks) + READ_ONCE(time->ticks[CPU_MODE_USER]);

	return booked + (READ_ONCE(time->mode) == CPU_MODE_USER ?
				 max((s64)(clock_ticks() - READ_ONCE(time->since)), 0LL) :
				 0);
}

/* An NMI can cut into profile_enter_mode(), so it keeps books of its own. */
static __always_inline u64 profile_enter_nmi(void)
{
	return clock_ticks();
}

static __always_inline void profile_leave_nmi(u64 entered)
{
	this_cpu_add(profile_cpu_time.nmi_ticks[this_cpu_read(profile_cpu_time.mode)],
		     clock_ticks() - entered);
}

#else

#define cpu_user_ticks(cpu) 0

static inline enum cpu_mode profile_enter_mode(enum cpu_mode mode)
{
	return mode;
}

static inline u64 profile_enter_nmi(void)
{
	return 0;
}

static inline void profile_leave_nmi(u64 entered)
{
}

#endif

/* From and to ring 3. Exceptions, interrupts and return_to_user do this by themselves. */
static __always_inline void profile_enter_kernel(void)
{
	profile_enter_mode(CPU_MODE_KERNEL);
}

static __always_inline void profile_leave_kernel(void)
{
	profile_enter_mode(CPU_MODE_USER);
}

#endif
