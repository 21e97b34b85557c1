/* The lock profiler's observers. They take no lock, so they can never run themselves again. */
#include <lego/kpctl.h>
#include <lego/param.h>
#include <lib/string.h>

#include "lockstat.h"

#define USAGE "on|contention|off|reset"

void lockstat_merge_rows(void *into, const void *from)
{
	struct lockstat_row *sum = into;
	const struct lockstat_row *row = from;

	sum->other_locks |= row->other_locks | (sum->lock && row->lock && sum->lock != row->lock);
	if (row->lock && (!sum->lock || row->first_seen < sum->first_seen)) {
		sum->lock = row->lock;
		sum->first_seen = row->first_seen;
		sum->type = row->type;
		sum->cut = row->cut;
		memcpy(sum->frames, row->frames, sizeof(sum->frames));
	}
	sum->tries += row->tries;
	sum->sleeps += row->sleeps;
	sum->rpc_holds += row->rpc_holds;
	sum->visits += row->visits;
	profile_stat_merge(&sum->hold, &row->hold);
	profile_stat_merge(&sum->wait, &row->wait);
	profile_stat_merge(&sum->spins, &row->spins);
	profile_stat_merge(&sum->blocking, &row->blocking);
}

DEFINE_PROFILE_MAP(lockstat, lockstat_in_threads, struct lockstat_row, 0, lockstat_merge_rows);
DEFINE_PROFILE_MAP(lockstat, lockstat_in_handlers, struct lockstat_row, 0, lockstat_merge_rows);
DEFINE_PROFILE_MAP(lockstat, lockstat_by_lock, struct waiter_row, 0, stat_row_merge);
DEFINE_PROFILE_MAP(lockstat, lockstat_by_thread, struct waiter_row, 0, stat_row_merge);

struct profile_map *const lockstat_maps[] = { &lockstat_in_threads, &lockstat_in_handlers,
					      &lockstat_by_lock, &lockstat_by_thread };

/*
 * The spinlocks and rwlocks that this CPU holds, innermost last; the first entry is never used. A
 * handler pushes and pops above whatever it has interrupted.
 */
static DEFINE_PER_CPU(struct lock_hold[1 + LOCKSTAT_NESTING], lockstat_held);
static DEFINE_PER_CPU(struct lock_hold *, lockstat_top);
static DEFINE_PER_CPU(struct lock_hold *, lockstat_ceiling);
DEFINE_PER_CPU(u64, lockstat_untimed);

unsigned int lockstat_modes_used;
static enum lockstat_mode mode, next_mode = LOCKSTAT_FULL;
static u64 boot_mode, rows_wanted = 1024;

DEFINE_BOOT_CHOICE(lockstat, "lockstat", &boot_mode, "profile locks from the boot on", "off", "on",
		   "contention");
DEFINE_BOOT_PARAM(lockstat_rows, "lockstat.rows", &rows_wanted, 1, 16384,
		  "backtraces that each CPU's lock table holds");

/* Observers run with preemption off already, so this only has to tell profile_quiesce(). */
#define while_recording(statement)                        \
	do {                                              \
		preempt_count_add(PREEMPT_TRACE);         \
		if (likely(profiler_recording(lockstat))) \
			statement;                        \
		preempt_count_add(-PREEMPT_TRACE);        \
	} while (0)

static __always_inline u64 mix(u64 hash, u64 value)
{
	return hash * 0x9e3779b97f4a7c15ULL + value;
}

/*
 * Whether a frame pointer leads further up this stack. That of an interrupt or exception is odd:
 * the walk ends there, as the code that was interrupted did not ask for the lock.
 */
static __always_inline bool has_outer(const struct lock_frame *frame)
{
	return !(((unsigned long)frame->outer - (unsigned long)frame) & ~(STACK_SIZE - 8));
}

static __always_inline struct lockstat_row *count_key(u64 key)
{
	if (unlikely(in_interrupt()))
		return profile_map_row(&lockstat_in_handlers, smp_processor_id(), key);
	return profile_map_row(&lockstat_in_threads, smp_processor_id(), key);
}

static noinline void note_lock(struct lockstat_row *row, void *lock, enum lock_type type,
			       const struct lock_frame *frame)
{
	int depth;

	row->other_locks = row->lock;
	if (row->lock)
		return;
	for (depth = 0; depth < LOCKSTAT_FRAMES; depth++, frame = frame->outer) {
		row->frames[depth] = frame->return_address;
		if (!has_outer(frame))
			break;
	}
	row->cut = depth == LOCKSTAT_FRAMES && frame->return_address;
	row->type = type;
	row->first_seen = clock_ticks();
	barrier();
	row->lock = (unsigned long)lock;
}

/* Rows are told apart by the hash alone. */
static __always_inline struct lockstat_row *count_backtrace(void *lock, enum lock_type type,
							    const struct lock_frame *first)
{
	const struct lock_frame *frame = first;
	u64 key = frame->return_address + ((u64)type << 32);
	struct lockstat_row *row;

#pragma GCC unroll 16
	for (int depth = 1; depth < LOCKSTAT_FRAMES; depth++) {
		if (!has_outer(frame))
			break;
		frame = frame->outer;
		key = mix(key, frame->return_address);
	}
	row = count_key(key);
	if (unlikely(row->lock != (unsigned long)lock && !row->other_locks))
		note_lock(row, lock, type, first);
	return row;
}

static __always_inline void start_hold(struct lock_hold *hold, struct lockstat_row *row, void *lock)
{
	hold->lock = lock;
	hold->row = row;
	hold->key = row->head.key;
	hold->waiters = READ_ONCE(*lock_waiters(lock));
	hold->since = clock_ticks();
}

static __always_inline void begin_holding(struct lockstat_row *row, void *lock, enum lock_type type)
{
	struct lock_hold *hold = this_cpu_read(lockstat_top) + 1;

	if (unlikely(type == LOCK_MUTEX)) {
		hold = &((struct mutex *)lock)->hold;
		hold->rpc_mark = current->rpcs_sent;
	} else if (likely(hold <= this_cpu_read(lockstat_ceiling))) {
		this_cpu_write(lockstat_top, hold);
		barrier();
	} else {
		this_cpu_inc(lockstat_untimed);
		return;
	}
	start_hold(hold, row, lock);
}

static __always_inline void end_hold(const struct lock_hold *hold, struct lockstat_row *row,
				     u64 waiters, u64 now)
{
	profile_stat_add(&row->hold, now - hold->since);
	if (unlikely(waiters != hold->waiters || waiters % (1 << LOCK_WAITER_BITS))) {
		s64 waited = lock_waited_until(waiters, now) -
			     lock_waited_until(hold->waiters, hold->since);

		if (waited > 0)
			profile_stat_add(&row->blocking, waited >> LOCK_WAITER_BITS);
	}
}

static void lockstat_acquired(void *lock, enum lock_type type, const struct lock_frame *frame)
{
	while_recording(begin_holding(count_backtrace(lock, type, frame), lock, type));
}

static noinline struct lockstat_row *count_slowly(void *lock, enum lock_type type,
						  const struct lock_frame *frame)
{
	return count_backtrace(lock, type, frame);
}

static void lockstat_try_failed(void *lock, enum lock_type type, const struct lock_frame *frame)
{
	while_recording(count_slowly(lock, type, frame)->tries++);
}

/* Threads and handlers share these maps. */
static void count_waiter(struct profile_map *map, unsigned long id, const char *name,
			 enum lock_type type, u64 ticks)
{
	unsigned long flags = port_irq_save();
	struct waiter_row *row = profile_map_row(map, smp_processor_id(), mix(id, type));

	if (row->head.count == 1) {
		row->id = id;
		row->type = type;
		memcpy(row->thread_name, name, strnlen(name, THREAD_NAME_SIZE - 1));
		barrier();
	}
	profile_stat_add(&row->wait, ticks);
	port_irq_restore(flags);
}

static void count_wait(void *lock, enum lock_type type, const struct lock_frame *frame,
		       const struct lock_wait *wait)
{
	struct lockstat_row *row = count_slowly(lock, type, frame);
	u64 ticks = wait->until - wait->since;

	row->sleeps += wait->sleeps;
	profile_stat_add(&row->spins, wait->spin.spins);
	profile_stat_add(&row->wait, ticks);
	count_waiter(&lockstat_by_lock, (unsigned long)lock, "", type, ticks);
	count_waiter(&lockstat_by_thread, in_interrupt() ? 0 : current->id,
		     in_interrupt() ? "[interrupt]" : current->name, type, ticks);
	if (mode == LOCKSTAT_FULL)
		begin_holding(row, lock, type);
}

static void lockstat_waited(void *lock, enum lock_type type, const struct lock_frame *frame,
			    const struct lock_wait *wait)
{
	while_recording(count_wait(lock, type, frame, wait));
}

/* The thread may have moved, and only this CPU's row may be written here. */
static void release_mutex(struct lock_hold *hold, u64 waiters, u64 now)
{
	struct lockstat_row *row;

	if (hold->since < lockstat_profiler.since)
		return;
	row = count_key(hold->key);
	row->visits++;
	row->rpc_holds += hold->rpc_mark != current->rpcs_sent;
	end_hold(hold, row, waiters, max(now, hold->since));
	hold->since = 0;
}

/* A lock is not on the stack if it was taken before the start. Its row may have been evicted. */
static noinline void release_slowly(void *lock, enum lock_type type, u64 waiters, u64 now)
{
	struct lock_hold *top = this_cpu_read(lockstat_top);

	if (type == LOCK_MUTEX)
		return release_mutex(&((struct mutex *)lock)->hold, waiters, now);
	for (struct lock_hold *hold = top; hold > *this_cpu_ptr(&lockstat_held); hold--) {
		if (hold->lock != lock)
			continue;
		if (hold->row->head.key == hold->key)
			end_hold(hold, hold->row, waiters, now);
		*hold = *top;
		barrier();
		this_cpu_write(lockstat_top, top - 1);
		return;
	}
}

static __always_inline void release(void *lock, enum lock_type type)
{
	u64 now = clock_ticks(), waiters = READ_ONCE(*lock_waiters(lock));
	struct lock_hold *top = this_cpu_read(lockstat_top);

	if (unlikely(top->lock != lock || top->row->head.key != top->key))
		return release_slowly(lock, type, waiters, now);
	end_hold(top, top->row, waiters, now);
	barrier();
	this_cpu_write(lockstat_top, top - 1);
}

static void lockstat_releasing(void *lock, enum lock_type type)
{
	while_recording(release(lock, type));
}

static void mark_holds(void)
{
	for (struct lock_hold *hold = this_cpu_read(lockstat_top);
	     hold > *this_cpu_ptr(&lockstat_held); hold--) {
		if (hold->rpc_mark != hold->since && hold->row->head.key == hold->key)
			hold->row->rpc_holds++;
		hold->rpc_mark = hold->since;
	}
}

void lockstat_rpc_sent(void)
{
	current->rpcs_sent++;
	/* A thread that can be preempted holds no spinlock. */
	if (preempt_count())
		while_recording(mark_holds());
}

DEFINE_LOCK_OBSERVER(lockstat_full, .acquired = lockstat_acquired, .waited = lockstat_waited,
		     .try_failed = lockstat_try_failed, .releasing = lockstat_releasing);
DEFINE_LOCK_OBSERVER(lockstat_contention, .waited = lockstat_waited,
		     .try_failed = lockstat_try_failed);

static void switch_observers(void)
{
	bool on = profiler_recording(lockstat);

	lock_observer_switch(&lockstat_full, on && mode == LOCKSTAT_FULL);
	lock_observer_switch(&lockstat_contention, on && mode == LOCKSTAT_CONTENTION);
}

static void forget_holds(void)
{
	int cpu;

	for_each_online_cpu(cpu) {
		per_cpu(lockstat_top, cpu) = per_cpu(lockstat_held, cpu);
		per_cpu(lockstat_ceiling, cpu) = per_cpu(lockstat_held, cpu) + LOCKSTAT_NESTING;
	}
}

static void turn_off(void)
{
	profiler_switch(&log_output, &lockstat_profiler, PROFILER_OFF);
}

static int enable_lockstat(struct output *out)
{
	if (lockstat_profiler.on && mode != next_mode)
		turn_off();
	mode = next_mode;
	next_mode = LOCKSTAT_FULL;
	lockstat_modes_used |= 1U << mode;
	return 0;
}

static void reset_lockstat(void)
{
	lockstat_modes_used = lockstat_profiler.on << mode;
}

static int turn_on(struct output *out, enum lockstat_mode wanted)
{
	next_mode = wanted;
	return profiler_switch(out, &lockstat_profiler, PROFILER_ON);
}

/* Powers of two: an eighth as many rows for handlers, half for locks and a quarter for threads. */
static int init_lockstat(struct output *out)
{
	static const int shifts[] = { [IN_HANDLERS] = 3, [BY_LOCK] = 1, [BY_THREAD] = 2 };
	u32 rows = 1;

	while (rows < rows_wanted)
		rows *= 2;
	for (int map = 0; map < NR_LOCKSTAT_MAPS; map++)
		lockstat_maps[map]->nr_rows = max(rows >> shifts[map], 1U);
	forget_holds();
	return boot_mode ? turn_on(out, boot_mode) : 0;
}
DEFINE_PROFILER(lockstat, PROFILER_COUNTS(lockstat_untimed), .init = init_lockstat,
		.enable = enable_lockstat, .start = switch_observers, .stop = switch_observers,
		.flush = forget_holds, .reset = reset_lockstat, .wind_up = turn_off);

static int lockstat_verb(struct output *out, int argc, const char **argv)
{
	if (strcmp(argv[0], "contention"))
		return fail(out, "unknown setting '%.200s'; usage: lockstat " USAGE, argv[0]);
	return turn_on(out, LOCKSTAT_CONTENTION);
}
DEFINE_KPCTL_VERB(lockstat, lockstat_verb, 1, 1, USAGE,
		  "profile every lock acquisition, or only the waits");
