/*
 * `load lock_duel`: contention with known answers. In each scene CPU 0 takes a lock, waits until
 * CPU 1 is about to ask for it, and holds it for HOLD_NS more.
 */
#include <lego/load.h>
#include <lego/mutex.h>
#include <lego/node.h>
#include <lego/panic.h>
#include <lego/rpc.h>
#include <lego/rpc/echo.h>
#include <lego/smp.h>
#include <lego/timer.h>

#define HOLD_NS NSEC_PER_MSEC
#define FAILED_TRIES 3

static DEFINE_SPINLOCK(duel_spinlock);
static DEFINE_SPINLOCK(duel_outer_lock);
static DEFINE_SPINLOCK(duel_handler_lock);
static DEFINE_MUTEX(duel_mutex);
static DEFINE_MUTEX(duel_rpc_mutex);
static DEFINE_RWLOCK(duel_rwlock);

static bool duel_running; /* atomic; guards the next two */
static u64 duel_rounds, duel_arrivals[2];

/* Neither side goes on until both have come this far. */
static void rendezvous(void)
{
	int side = smp_processor_id();
	struct spin_wait wait = { 0 };

	WRITE_ONCE(duel_arrivals[side], duel_arrivals[side] + 1);
	while (READ_ONCE(duel_arrivals[!side]) < duel_arrivals[side])
		if (!spin_or_nap(&wait))
			panic("load lock_duel: CPU %d did not come", !side);
}

static void hold_on(void)
{
	for (u64 end = clock_ticks() + ns_to_ticks(HOLD_NS); !clock_passed(end);)
		cpu_relax();
}

/* The first meeting says that the lock is held, and the second that the other side comes. */
static void keep_waiting(void)
{
	rendezvous();
	rendezvous();
	hold_on();
}

static noinline void duel_hold_spinlock(void)
{
	spin_lock(&duel_spinlock);
	keep_waiting();
	spin_unlock(&duel_spinlock);
}

static noinline __lockfunc void duel_wrapper(void)
{
	spin_lock(&duel_spinlock);
	spin_unlock(&duel_spinlock);
}

static noinline void duel_wait_often(void)
{
	duel_wrapper();
}

static noinline void duel_wait_seldom(void)
{
	duel_wrapper();
}

static noinline void duel_try_spinlock(u64 round)
{
	rendezvous();
	for (int try = 0; try < FAILED_TRIES; try++)
		BUG_ON(spin_trylock(&duel_spinlock));
	rendezvous();
	if (round % 4)
		duel_wait_often();
	else
		duel_wait_seldom();
}

static noinline void duel_hold_mutex(void)
{
	mutex_lock(&duel_mutex);
	keep_waiting();
	mutex_unlock(&duel_mutex);
}

static noinline void duel_wait_mutex(u64 round)
{
	rendezvous();
	for (int try = 0; try < FAILED_TRIES; try++)
		BUG_ON(mutex_trylock(&duel_mutex));
	rendezvous();
	mutex_lock(&duel_mutex);
	mutex_unlock(&duel_mutex);
}

static noinline void duel_hold_reading(void)
{
	read_lock(&duel_rwlock);
	keep_waiting();
	read_unlock(&duel_rwlock);
}

static noinline void duel_wait_to_write(u64 round)
{
	rendezvous();
	rendezvous();
	write_lock(&duel_rwlock);
	write_unlock(&duel_rwlock);
}

static noinline void duel_hold_writing(void)
{
	write_lock(&duel_rwlock);
	keep_waiting();
	write_unlock(&duel_rwlock);
}

static noinline void duel_wait_to_read(u64 round)
{
	rendezvous();
	rendezvous();
	read_lock(&duel_rwlock);
	read_unlock(&duel_rwlock);
}

static noinline void duel_hold_both(void)
{
	spin_lock(&duel_outer_lock);
	spin_lock(&duel_handler_lock);
	keep_waiting();
	spin_unlock(&duel_handler_lock);
	hold_on();
	spin_unlock(&duel_outer_lock);
}

static void duel_wait_in_handler(struct timer *timer, struct pt_regs *regs)
{
	rendezvous();
	spin_lock(&duel_handler_lock);
	spin_unlock(&duel_handler_lock);
}

/* An interrupt comes during this wait, and has to wait for another lock. */
static noinline void duel_wait_interrupted(u64 round)
{
	struct timer timer = { .function = duel_wait_in_handler };

	rendezvous();
	timer_start(&timer, clock_ticks() + ns_to_ticks(HOLD_NS));
	spin_lock(&duel_outer_lock);
	spin_unlock(&duel_outer_lock);
	timer_cancel(&timer);
}

static const struct scene {
	void (*hold)(void);
	void (*wait)(u64 round);
} scenes[] = {
	{ duel_hold_spinlock, duel_try_spinlock }, { duel_hold_mutex, duel_wait_mutex },
	{ duel_hold_reading, duel_wait_to_write }, { duel_hold_writing, duel_wait_to_read },
	{ duel_hold_both, duel_wait_interrupted },
};

static void duel_waiter(void *unused)
{
	for (u64 round = 0; round < duel_rounds; round++) {
		for (size_t scene = 0; scene < ARRAY_SIZE(scenes); scene++) {
			scenes[scene].wait(round);
			rendezvous();
		}
	}
}

static noinline int duel_hold_across_rpc(void)
{
	struct echo_message request = { .reply_length = ECHO_MIN_REPLY };
	char reply[ECHO_MIN_REPLY];
	int result;

	mutex_lock(&duel_rpc_mutex);
	result = rpc_call(1, RPC_ECHO, &request, sizeof(request), reply, sizeof(reply),
			  RPC_DEFAULT_DEADLINE);
	mutex_unlock(&duel_rpc_mutex);
	return result;
}

static int duel_holder(struct output *out)
{
	bool calls = node_has_role(ROLE_PROCESSOR) && this_node.memory_nodes;
	struct thread *waiter = thread_start("duel_waiter", 1, duel_waiter, NULL);
	int result = 0;

	if (!waiter)
		return fail(out, "out of memory for the workload's threads");
	for (u64 round = 0; round < duel_rounds; round++) {
		for (size_t scene = 0; scene < ARRAY_SIZE(scenes); scene++) {
			scenes[scene].hold();
			rendezvous();
		}
	}
	thread_join(waiter);
	for (u64 round = 0; calls && result >= 0 && round < duel_rounds; round++)
		result = duel_hold_across_rpc();
	return result < 0 ? fail(out, "load lock_duel: memory node 1 %s", rpc_error_text(result)) :
			    0;
}

static int load_lock_duel(struct output *out, int argc, const char **argv)
{
	int pinned_before, status;
	u64 rounds = 20;

	if (argc && parse_argument(out, "load lock_duel: ROUNDS", argv[0], 1, 100000, &rounds))
		return -1;
	if (num_node_cpus() < 2)
		return fail(out, "load lock_duel needs two CPUs");
	if (__atomic_exchange_n(&duel_running, true, __ATOMIC_ACQUIRE))
		return fail(out, "load lock_duel is already running");
	duel_rounds = rounds;
	pinned_before = thread_pin(0);
	status = duel_holder(out);
	thread_pin(pinned_before);
	__atomic_store_n(&duel_running, false, __ATOMIC_RELEASE);
	return status;
}
DEFINE_COMMAND_OF(workload, lock_duel, load_lock_duel, 0, 1, "[ROUNDS]",
		  "plant holds of 1 ms, waits, sleeps and failed try-locks");
