/* This kernel's port of the sampling timers. A CPU that has no NMI timer uses an ordinary one. */
#include <asm/nmi_timer.h>
#include <lego/node.h>
#include <lego/param.h>
#include <lego/profile.h>
#include <lego/profile/sampler.h>
#include <lego/sched.h>
#include <lego/timer.h>

static DEFINE_PER_CPU(struct timer, sampler_timer);
/* Whether the CPU runs, or is about to run, a thread that is not the idle one. */
static DEFINE_PER_CPU(bool, sampler_has_work);
static u64 use_nmis = 1;
static int nmi_cpus; /* the first ones */

DEFINE_BOOT_PARAM(sampler_nmi, "sampler.nmi", &use_nmis, 0, 1,
		  "take samples in NMIs, which see code that has interrupts off");

static bool has_nmi_timer(void)
{
	return smp_processor_id() < nmi_cpus;
}

static void sampler_nmi(struct pt_regs *regs)
{
	profile_timer_expired(regs);
}

static void sampler_tick(struct timer *timer, struct pt_regs *regs)
{
	profile_timer_expired(regs);
}

int port_timer_init(void)
{
	if (use_nmis)
		nmi_cpus = nmi_timers_init(sampler_nmi);
	return nmi_cpus;
}

void port_timer_start(u64 deadline)
{
	if (has_nmi_timer()) {
		nmi_timer_start(deadline);
		return;
	}
	this_cpu_ptr(&sampler_timer)->function = sampler_tick;
	timer_start(this_cpu_ptr(&sampler_timer), deadline);
}

void port_timer_stop(void)
{
	if (has_nmi_timer())
		nmi_timer_stop();
	else
		timer_cancel(this_cpu_ptr(&sampler_timer));
}

/* An idle CPU's interrupt handlers are work too, but only an NMI can see them. */
bool port_cpu_is_idle(void)
{
	return !this_cpu_read(sampler_has_work) && preempt_count() < PREEMPT_NMI + PREEMPT_IRQ;
}

bool port_cpu_is_polling(void)
{
	return current->polling && preempt_count() < PREEMPT_NMI + PREEMPT_IRQ;
}

void sampler_interrupt_ends_idle(void)
{
	if (has_nmi_timer())
		sampler_unpark();
}

static void sampler_switch(struct thread *previous, struct thread *next)
{
	this_cpu_write(sampler_has_work, !!next->function);
	if (this_cpu_read(sampler_parked) && next->function)
		sampler_unpark();
}
DEFINE_SWITCH_HOOK(sampler_switch);

bool port_has_host(void)
{
	return host_shares_cores();
}

const char *port_timer_caveat(void)
{
	/* Between machines, the launcher keeps each one's timers off the other's core. */
	if (this_node.role != ROLE_BOTH || !this_node.memory_nodes ||
	    !oversubscribed(num_online_cpus() + 1))
		return NULL;
	return "The host has no core to spare for timers: waits for another CPU or node get too many samples.";
}
