/* A thread on another CPU that a benchmark directs step by step, and that spins in between. */
#ifndef LEGO_BENCH_PARTNER_H
#define LEGO_BENCH_PARTNER_H

#include <asm/apic.h>
#include <asm/traps.h>
#include <lego/output.h>
#include <lego/sched.h>

#define BENCH_PARTNER_CPU 1

struct bench_signal {
	u64 count;
	bool waiter_naps;
} __aligned(CACHE_LINE);

struct bench_partner {
	struct bench_signal asked, done;
	void (*step)(void *argument); /* NULL ends the thread */
	void *argument;
	struct mm *mm;
	struct thread *thread;
};

/* For a benchmark on CPU 0. The partner runs in the given address space. */
int bench_partner_start(struct output *out, struct bench_partner *partner, struct mm *mm);
void bench_partner_do(struct bench_partner *partner, void (*step)(void *), void *argument);
void bench_partner_stop(struct bench_partner *partner);

static __always_inline void bench_signal_raise(struct bench_signal *signal, int waiter_cpu)
{
	__atomic_fetch_add(&signal->count, 1, __ATOMIC_SEQ_CST);
	if (READ_ONCE(signal->waiter_naps))
		apic_send_ipi(waiter_cpu, VECTOR_END_NAP);
}

#endif
