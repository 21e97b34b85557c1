/* This kernel's port drains the streams from a thread. */
#include <lego/profile/profiler.h>
#include <lego/profile/stream.h>
#include <lego/sched.h>

static struct wait_queue drain_wait;
static bool drain_woken;

void port_wake_drain(void)
{
	WRITE_ONCE(drain_woken, true);
	wake_up_all(&drain_wait);
}

static void profile_drain_thread(void *unused)
{
	for (;;) {
		u64 deadline = profile_drain();

		wait_event_deadline(&drain_wait,
				    __atomic_exchange_n(&drain_woken, false, __ATOMIC_ACQ_REL),
				    deadline);
	}
}

static int start_drain_thread(struct output *out)
{
	if (!thread_start("profile_drain", ANY_CPU, profile_drain_thread, NULL))
		return fail(out, "out of memory for the profilers' thread; give the node more");
	return 0;
}
DEFINE_PROFILE_FACILITY(drain, .init = start_drain_thread);
