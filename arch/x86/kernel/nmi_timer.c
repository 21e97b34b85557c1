/* Gives the first CPUs the HPET's comparators and the rest the PIT, if their NMIs do arrive. */
#include <asm/nmi_timer.h>
#include <lego/clock.h>
#include <lego/node.h>
#include <lego/printk.h>
#include <lego/smp.h>

#include "nmi_sources.h"

#define TRIAL_SHOTS 2
#define TRIAL_SHOT_NS (20 * NSEC_PER_USEC)
#define TRIAL_DEADLINE_MS (under_hypervisor() ? 3000 : 500)

void (*nmi_timer_expired)(struct pt_regs *regs);

static int hpet_cpus;
static bool trial_arrived;

static bool has_comparator(void)
{
	return smp_processor_id() < hpet_cpus;
}

void nmi_timer_start(u64 deadline)
{
	if (simulated())
		sim_call(sim_do_set_nmi_timer, deadline, 0, 0, 0);
	else if (has_comparator())
		nmi_hpet_start(deadline);
	else
		nmi_pit_start(deadline);
}

void nmi_timer_stop(void)
{
	if (simulated())
		sim_call(sim_do_set_nmi_timer, NO_DEADLINE, 0, 0, 0);
	else if (has_comparator())
		nmi_hpet_stop();
	else
		nmi_pit_stop();
}

static bool handle_timer_nmi(struct pt_regs *regs)
{
	return has_comparator() ? nmi_hpet_handle(regs) : nmi_pit_handle(regs);
}

static bool handle_simulated_nmi(struct pt_regs *regs)
{
	if (!sim_nmi_is_timers())
		return false;
	nmi_timer_expired(regs);
	return true;
}

static void note_arrival(struct pt_regs *regs)
{
	WRITE_ONCE(trial_arrived, true);
}

/* More than once: some timers wait for an acknowledgement that an NMI never gives. */
static void run_trial(void *unused)
{
	u64 deadline = deadline_in_ms(TRIAL_DEADLINE_MS);

	for (int shot = 0; shot < TRIAL_SHOTS; shot++) {
		WRITE_ONCE(trial_arrived, false);
		nmi_timer_start(clock_ticks() + ns_to_ticks(TRIAL_SHOT_NS));
		while (!READ_ONCE(trial_arrived) && !clock_passed(deadline))
			cpu_relax();
	}
	nmi_timer_stop();
}

static bool timer_works(int cpu, const char *source)
{
	on_each_cpu_mask(cpu_bit(cpu), run_trial, NULL);
	if (!trial_arrived)
		pr_warn("x86: NMIs from the %s do not arrive\n", source);
	return trial_arrived;
}

int nmi_timers_init(void (*expired)(struct pt_regs *regs))
{
	int cpus;

	if (simulated()) {
		nmi_timer_expired = expired;
		nmi_handler = handle_simulated_nmi;
		return num_online_cpus();
	}
	nmi_timer_expired = note_arrival;
	nmi_handler = handle_timer_nmi;
	hpet_cpus = nmi_hpet_init();
	if (hpet_cpus && !timer_works(0, "HPET"))
		hpet_cpus = 0;
	for (cpus = hpet_cpus; cpus < num_online_cpus() && nmi_pit_reaches(cpus);)
		cpus++;
	if (cpus > hpet_cpus && !timer_works(hpet_cpus, "PIT"))
		cpus = hpet_cpus;
	nmi_timer_expired = expired;
	if (hpet_cpus < num_online_cpus())
		pr_info("x86: NMI timers: %d CPUs have the HPET, %d share the PIT, %d have none\n",
			hpet_cpus, cpus - hpet_cpus, num_online_cpus() - cpus);
	return cpus;
}
