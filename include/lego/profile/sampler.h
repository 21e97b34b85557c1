/* The sampling timers, one for each CPU, and the profilers that take their samples. */
#ifndef LEGO_PROFILE_SAMPLER_H
#define LEGO_PROFILE_SAMPLER_H

#include <lego/profile/port.h>
#include <lego/registry.h>
#include <lego/report.h>
#include <lib/format.h>

/* The samples that a consumer was not given, and the periods of those that it was. */
struct sample_counts {
	u64 idle;   /* fell due while the CPU was idle */
	u64 missed; /* fell due while it could not take them */
	u64 shortest_ns, longest_ns;
	bool restarted; /* those of an earlier period were forgotten */
};

/* A consumer's share of one CPU. The sampler writes it, on that CPU. */
struct sample_tap {
	bool open;
	u64 period_ns;
	u64 counted_ns; /* the period when it was last open */
	u64 waited_ns;	/* the timer's periods since this consumer's last turn */
	struct sample_counts counts;
};

struct sample_consumer {
	/* Runs on the sampled CPU, in an NMI or an interrupt. It must not lock, fault or print. */
	void (*take)(const port_regs_t *regs);
	struct sample_tap *tap; /* a per-CPU variable */
	u64 period_ns;		/* change it with sampler_set_period */
	cpuset_t cpus;		/* change it with sampler_select */

	/* For one that only counts samples, so cannot mix periods: drops this CPU's. */
	void (*forget)(void *unused);
};

#define REGISTER_SAMPLE_CONSUMER(consumer) REGISTER(sampler_consumer, consumer, consumer)

/* These two are for kpctl verbs. Once they return, no CPU is still in a sample of the old kind. */
void sampler_select(struct sample_consumer *consumer, cpuset_t cpus);
/* Of one consumer, or of all if that is NULL. An error ends with `usage`. */
int sampler_set_period(struct output *out, struct sample_consumer *chosen, const char *microseconds,
		       const char *usage);

/* Of this CPU's timer, which runs at the rate of its fastest consumer. */
u64 sampler_period_ns(void);
bool sampler_has_timer(void);
cpuset_t sampler_nmi_cpus(void);
u64 sampler_interrupts(int cpu);

/* For a port with PORT_UNPARKS_SAMPLER, with interrupts off: this parked CPU has work again. */
PORT_DECLARE_PER_CPU(bool, sampler_parked);
void sampler_unpark(void);

/* Counts the samples that idle CPUs owe, before a report. */
void sampler_settle(void);

struct sample_counts sampler_counts(const struct sample_consumer *consumer, cpuset_t cpus);

/* Says what was missed, how often samples were taken, and where these CPUs are blind. */
void sampler_note_limits(struct report *report, const struct sample_counts *counts, cpuset_t cpus);

/* Code with no symbol is lumped together: at address 0 for programs, and -1 for the kernel. */
struct symbol sampler_function_at(unsigned long address);

#endif
