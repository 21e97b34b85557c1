#include <asm/apic.h>
#include <lego/bench_partner.h>
#include <lego/panic.h>
#include <lego/spin_wait.h>

static void bench_partner_thread(void *argument)
{
	struct bench_partner *partner = argument;

	thread_use_mm(partner->mm);
	for (u64 next = 1;; next++) {
		while (!wait_until_equal(&partner->asked.count, next, &partner->asked.waiter_naps))
			continue;
		if (!partner->step)
			return;
		partner->step(partner->argument);
		bench_signal_raise(&partner->done, 0);
	}
}

int bench_partner_start(struct output *out, struct bench_partner *partner, struct mm *mm)
{
	*partner = (struct bench_partner){ .mm = mm };
	partner->thread =
		thread_start("bench_partner", BENCH_PARTNER_CPU, bench_partner_thread, partner);
	return partner->thread ? 0 : fail(out, "out of memory for the benchmark's thread");
}

void bench_partner_do(struct bench_partner *partner, void (*step)(void *), void *argument)
{
	partner->step = step;
	partner->argument = argument;
	bench_signal_raise(&partner->asked, BENCH_PARTNER_CPU);
	if (step && !wait_until_equal(&partner->done.count, partner->asked.count,
				      &partner->done.waiter_naps))
		panic("the benchmark's thread on CPU %d does not answer", BENCH_PARTNER_CPU);
}

void bench_partner_stop(struct bench_partner *partner)
{
	bench_partner_do(partner, NULL, NULL);
	thread_join(partner->thread);
}
