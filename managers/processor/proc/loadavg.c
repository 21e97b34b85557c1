/* Load averages: the number of active threads, taken every five seconds, with Linux's decay. */
#include "process.h"

#define PERIOD_NS (5 * NSEC_PER_SEC)

/* 2^16 / e^(5 s / 1, 5 and 15 minutes) */
static const u64 decay[NR_LOADS] = { 60296, 64453, 65173 };

u64 loadavg_run(void)
{
	u64 period = ns_to_ticks(PERIOD_NS), active = 0;
	const struct process *process;
	const struct user_thread *user;

	job.next_load_at = job.next_load_at ?: clock_ticks() + period;
	if (!clock_passed(job.next_load_at))
		return job.next_load_at;
	for_each_process(process)
		for_each_thread(user, process)
			active += READ_ONCE(user->activity) & 1;
	for (; clock_passed(job.next_load_at); job.next_load_at += period)
		for (int i = 0; i < NR_LOADS; i++)
			WRITE_ONCE(job.loads[i], job.loads[i] * decay[i] / LOAD_ONE +
							 active * (LOAD_ONE - decay[i]));
	return job.next_load_at;
}
