/* Threads, timers, wait queues and cross-CPU calls. */
#include <lego/smp.h>
#include <lego/timer.h>
#include <lego/wait.h>

#include "ktest.h"

#define HANG_MS 30000

static struct wait_queue queue;
static u64 progress;

/* Neither thread ever yields, and each needs the other to move on. */
static void take_turns(void *parity)
{
	u64 deadline = deadline_in_ms(HANG_MS), seen;

	while ((seen = READ_ONCE(progress)) < 6 && !clock_passed(deadline))
		if (seen % 2 == (u64)parity)
			WRITE_ONCE(progress, seen + 1);
}

KTEST(sched_preempts_a_busy_thread)
{
	struct thread *other;

	progress = 0;
	other = thread_start("ktest", 0, take_turns, (void *)1);
	take_turns(NULL);
	thread_join(other);
	EXPECT_EQ(progress, 6);
}

static void visit_all_cpus(struct ktest *test)
{
	for (int turn = 0; turn < 20 * num_node_cpus(); turn++) {
		int cpu = (turn + current->id) % num_node_cpus();

		thread_pin(cpu);
		EXPECT_EQ(smp_processor_id(), cpu);
		schedule();
		EXPECT_EQ(smp_processor_id(), cpu);
	}
}

KTEST(sched_pinning_moves_and_holds)
{
	ktest_in_threads(test, 4, visit_all_cpus);
}

static void pass_the_token(struct ktest *test)
{
	static u64 players;
	u64 mine = __atomic_fetch_add(&players, 1, __ATOMIC_RELAXED) % 3;

	thread_pin(ANY_CPU);
	for (int turn = 0; turn < 200; turn++) {
		u64 deadline = deadline_in_ms(HANG_MS);

		wait_event_deadline(&queue, READ_ONCE(progress) % 3 == mine, deadline);
		if (!EXPECT(!clock_passed(deadline)))
			return;
		WRITE_ONCE(progress, progress + 1);
		wake_up_all(&queue);
	}
}

KTEST(sched_loses_no_wakeup)
{
	progress = 0;
	ktest_in_threads(test, 3, pass_the_token);
	EXPECT_EQ(progress, 600);
}

KTEST(sched_wait_ends_at_its_deadline)
{
	u64 deadline = deadline_in_ms(3);

	EXPECT(!wait_event_deadline(&queue, false, deadline));
	EXPECT(clock_passed(deadline));
}

static struct timer timers[4];

static void note_timer(struct timer *timer, struct pt_regs *regs)
{
	progress = progress * 10 + (clock_passed(timer->deadline) ? timer - timers + 1 : 9);
	wake_up_all(&queue);
}

KTEST(timers_fire_in_order_unless_cancelled)
{
	static const int delay_ms[] = { 3, 1, 2, 4 };
	u64 now = clock_ticks();

	progress = 0;
	local_irq_disable();
	for (int i = 0; i < 4; i++) {
		timers[i].function = note_timer;
		timer_start(&timers[i], now + delay_ms[i] * clock_info.khz);
	}
	timer_cancel(&timers[2]);
	local_irq_enable();
	wait_event_deadline(&queue, READ_ONCE(progress) > 100, deadline_in_ms(HANG_MS));
	EXPECT_EQ(progress, 214);
}

static void mark_cpu(void *mask)
{
	__atomic_fetch_xor((u64 *)mask, cpu_bit(smp_processor_id()), __ATOMIC_RELAXED);
}

static void call_subsets(struct ktest *test)
{
	u64 random = current->id;

	for (int turn = 0; turn < 100; turn++) {
		u64 wanted = random_next(&random) & online_cpus, reached = 0;

		on_each_cpu_mask(wanted, mark_cpu, &reached);
		EXPECT_EQ(reached, wanted);
	}
}

KTEST(smp_calls_reach_each_cpu_once)
{
	ktest_in_threads(test, 4, call_subsets);
}
