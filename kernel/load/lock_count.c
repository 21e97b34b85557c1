/* `load lock_count`: THREADS threads take each kind of lock TURNS times, so the counts are known. */
#include <lego/load.h>
#include <lego/mutex.h>
#include <lego/smp.h>

#define MAX_COUNTING_THREADS 256
#define TURNS_PER_MOVE 64

static DEFINE_SPINLOCK(counted_spinlock);
static DEFINE_MUTEX(counted_mutex);
static DEFINE_RWLOCK(counted_rwlock);

struct counting {
	u64 turns;
	u64 under_spinlock, under_mutex, under_rwlock;
};

static noinline void count_spinlock(struct counting *counting)
{
	spin_lock(&counted_spinlock);
	counting->under_spinlock++;
	spin_unlock(&counted_spinlock);
}

/* Now and then it lets go on another CPU. */
static noinline void count_mutex(struct counting *counting)
{
	mutex_lock(&counted_mutex);
	if (++counting->under_mutex % TURNS_PER_MOVE == 0)
		thread_pin((smp_processor_id() + 1) % num_node_cpus());
	mutex_unlock(&counted_mutex);
}

static noinline void count_reader(void)
{
	read_lock(&counted_rwlock);
	read_unlock(&counted_rwlock);
}

static noinline void count_writer(struct counting *counting)
{
	write_lock(&counted_rwlock);
	counting->under_rwlock++;
	write_unlock(&counted_rwlock);
}

/* Hand over hand, so the locks are not released in the reverse order. */
static noinline void count_short_lived(void)
{
	spinlock_t outer = { 0 }, inner = { 0 };

	spin_lock(&outer);
	spin_lock(&inner);
	spin_unlock(&outer);
	spin_unlock(&inner);
}

static void counting_thread(void *argument)
{
	struct counting *counting = argument;

	for (u64 turn = 0; turn < counting->turns; turn++) {
		count_spinlock(counting);
		count_mutex(counting);
		count_reader();
		count_writer(counting);
		count_short_lived();
	}
}

static int load_lock_count(struct output *out, int argc, const char **argv)
{
	struct thread *threads[MAX_COUNTING_THREADS];
	struct counting counting = { 0 };
	u64 wanted, started = 0, all;

	if (parse_argument(out, "load lock_count: THREADS", argv[0], 1, MAX_COUNTING_THREADS,
			   &wanted) ||
	    parse_argument(out, "load lock_count: TURNS", argv[1], 1, 100000000, &counting.turns))
		return -1;
	while (started < wanted &&
	       (threads[started] = thread_start("lock_count", started % num_node_cpus(),
						counting_thread, &counting)))
		started++;
	for (u64 index = 0; index < started; index++)
		thread_join(threads[index]);
	if (started < wanted)
		return fail(out, "out of memory for the workload's threads");
	all = wanted * counting.turns;
	if (counting.under_spinlock != all || counting.under_mutex != all ||
	    counting.under_rwlock != all)
		return fail(out, "load lock_count: a lock let two threads in at once");
	return 0;
}
DEFINE_COMMAND_OF(workload, lock_count, load_lock_count, 2, 2, "THREADS TURNS",
		  "take each kind of lock THREADS x TURNS times");
