/* The lock profiler's observers. They take no lock, so they can never run themselves again. */
#include <lego/smp.h>
#include <lib/string.h>

#include "lockstat.h"

#define MAX_PROBES 32

DEFINE_PER_CPU(struct lockstat_context[NR_LOCKSTAT_CONTEXTS], lockstat_contexts);
DEFINE_PER_CPU(u64, lockstat_rpcs_sent);
static u64 lockstat_epoch = 1; /* a mutex's hold from an earlier one is not timed */

static __always_inline struct lockstat_context *this_context(void)
{
	return *this_cpu_ptr(&lockstat_contexts) + (preempt_count() >= PREEMPT_IRQ);
}

static __always_inline u64 mix(u64 hash, u64 value)
{
	return (hash + value) * 0x9e3779b97f4a7c15ULL;
}

/* Rows are told apart by these 63 bits alone. The best of them go where the index is taken. */
static __always_inline u64 key_of(u64 hash)
{
	return __builtin_bswap64(hash) | 1ULL << 56;
}

/*
 * Whether a frame pointer leads further up this stack. That of an interrupt or exception is odd:
 * the walk ends there, as the code that was interrupted did not ask for the lock.
 */
static __always_inline bool has_outer(const struct lock_frame *frame)
{
	return !(((unsigned long)frame->outer - (unsigned long)frame) & ~(STACK_SIZE - 8));
}

static __always_inline u64 backtrace_key(enum lock_type type, const struct lock_frame *frame)
{
	u64 hash = mix((u64)type << 32, frame->return_address);

#pragma GCC unroll 16
	for (int depth = 1; depth < LOCKSTAT_FRAMES; depth++) {
		if (!has_outer(frame))
			break;
		frame = frame->outer;
		hash = mix(hash, frame->return_address);
	}
	return key_of(hash);
}

static __always_inline void *probe_rows(void *rows, u64 key)
{
	struct lockstat_table *table = rows;

	for (u64 probe = 0; probe < MAX_PROBES; probe++) {
		struct lockstat_row *row = &table->rows[(key + probe) & table->mask];

		if (row->key == key || !row->key)
			return row;
	}
	return NULL;
}

/* The row with this key, else a free one for it, else NULL. */
static __always_inline struct lockstat_row *find_row(struct lockstat_table *table, u64 key)
{
	struct lockstat_row *row = sim_probe(probe_rows, table, key);

	if (!row)
		table->lost++;
	return row;
}

static void open_row(struct lockstat_row *row, u64 key, unsigned long lock, enum lock_type type)
{
	row->first_seen = clock_ticks();
	row->lock = lock;
	row->type = type;
	row->hold.min = row->wait.min = row->spins.min = row->blocking.min = U64_MAX;
	__atomic_store_n(&row->key, key, __ATOMIC_RELEASE);
}

static struct lockstat_row *backtrace_row(void *lock, enum lock_type type,
					  const struct lock_frame *frame)
{
	u64 key = backtrace_key(type, frame);
	struct lockstat_row *row = find_row(&this_context()->tables[BY_BACKTRACE], key);

	if (!row)
		return NULL;
	if (!row->key) {
		int depth;

		for (depth = 0; depth < LOCKSTAT_FRAMES; depth++, frame = frame->outer) {
			row->frames[depth] = frame->return_address;
			if (!has_outer(frame))
				break;
		}
		row->cut = depth == LOCKSTAT_FRAMES && frame->return_address;
		open_row(row, key, (unsigned long)lock, type);
	}
	row->several |= row->lock != (unsigned long)lock;
	return row;
}

/* The count comes last: a reader that sees it sees a real minimum. */
static __always_inline void add_figure(struct lockstat_figures *figures, u64 value)
{
	figures->total += value;
	if (unlikely(value < figures->min))
		figures->min = value;
	if (unlikely(value > figures->max))
		figures->max = value;
	barrier();
	figures->count++;
}

static __always_inline void start_hold(struct lock_hold *hold, struct lockstat_row *row, void *lock,
				       u64 rpcs)
{
	u64 waiters = READ_ONCE(*lock_waiters(lock));

	hold->row = row;
	hold->rpcs = rpcs;
	hold->since = clock_ticks();
	hold->waited = lock_waited_until(waiters, hold->since);
}

static __always_inline void end_hold(const struct lock_hold *hold, struct lockstat_row *row,
				     u64 waiters, u64 now, u64 rpcs)
{
	s64 waited = lock_waited_until(waiters, now) - hold->waited;

	add_figure(&row->hold, max((s64)(now - hold->since), 0LL));
	if (unlikely(waited > 0))
		add_figure(&row->blocking, waited >> LOCK_WAITER_BITS);
	if (unlikely(rpcs != hold->rpcs))
		row->rpc_holds++;
}

static __always_inline void begin_holding(struct lockstat_context *context,
					  struct lockstat_row *row, void *lock, enum lock_type type)
{
	if (type == LOCK_MUTEX) {
		struct mutex *mutex = lock;

		mutex->hold_epoch = lockstat_epoch;
		start_hold(&mutex->hold, row, lock, current->rpcs_sent);
	} else if (likely(context->depth < LOCKSTAT_NESTING)) {
		struct lockstat_held *held = &context->held[context->depth++];

		held->lock = lock;
		start_hold(&held->hold, row, lock, this_cpu_read(lockstat_rpcs_sent));
	} else {
		context->untimed++;
	}
}

static __always_inline void count_acquisition(struct lockstat_context *context,
					      struct lockstat_row *row, void *lock,
					      enum lock_type type)
{
	row->uncontended++;
	begin_holding(context, row, lock, type);
}

static noinline void acquired_slowly(void *lock, enum lock_type type,
				     const struct lock_frame *frame)
{
	struct lockstat_row *row = backtrace_row(lock, type, frame);

	if (row)
		count_acquisition(this_context(), row, lock, type);
}

/* Here and in lockstat_releasing, no call comes back to more work, so few registers are saved. */
static void lockstat_acquired(void *lock, enum lock_type type, const struct lock_frame *frame)
{
	u64 key = backtrace_key(type, frame);
	struct lockstat_context *context = this_context();
	struct lockstat_table *table = &context->tables[BY_BACKTRACE];
	struct lockstat_row *row = &table->rows[key & table->mask];

	if (simulated())
		row = sim_probe(probe_rows, table, key) ?: row;
	if (likely(row->key == key && (row->several || row->lock == (unsigned long)lock)))
		count_acquisition(context, row, lock, type);
	else
		acquired_slowly(lock, type, frame);
}

static void lockstat_try_failed(void *lock, enum lock_type type, const struct lock_frame *frame)
{
	struct lockstat_row *row = backtrace_row(lock, type, frame);

	if (row)
		row->tries++;
}

static void add_wait_to(enum lockstat_view view, u64 id, void *lock, enum lock_type type, u64 ticks)
{
	u64 key = key_of(mix(mix(0, id), type));
	struct lockstat_row *row = find_row(&this_context()->tables[view], key);

	if (!row)
		return;
	if (!row->key) {
		if (view == BY_THREAD) {
			const char *name = id ? current->name : "[interrupt]";

			row->thread_id = id;
			memcpy(row->thread_name, name, strlen(name));
		}
		open_row(row, key, (unsigned long)lock, type);
	}
	add_figure(&row->wait, ticks);
}

static struct lockstat_row *add_wait(void *lock, enum lock_type type,
				     const struct lock_frame *frame, const struct lock_wait *wait)
{
	struct lockstat_row *row = backtrace_row(lock, type, frame);
	u64 ticks = wait->until - wait->since;

	if (row) {
		row->sleeps += wait->sleeps;
		add_figure(&row->spins, wait->spin.spins);
		add_figure(&row->wait, ticks);
	}
	add_wait_to(BY_LOCK, (unsigned long)lock, lock, type, ticks);
	add_wait_to(BY_THREAD, in_interrupt() ? 0 : current->id, lock, type, ticks);
	return row;
}

static void lockstat_waited(void *lock, enum lock_type type, const struct lock_frame *frame,
			    const struct lock_wait *wait)
{
	struct lockstat_row *row = add_wait(lock, type, frame, wait);

	if (row)
		begin_holding(this_context(), row, lock, type);
}

static void lockstat_waited_only(void *lock, enum lock_type type, const struct lock_frame *frame,
				 const struct lock_wait *wait)
{
	add_wait(lock, type, frame, wait);
}

/* The thread may have moved, and only this CPU's copy of the row may be written here. */
static noinline void release_mutex(struct mutex *mutex, u64 waiters, u64 now)
{
	const struct lockstat_row *taken = mutex->hold.row;
	struct lockstat_row *row;

	if (mutex->hold_epoch != lockstat_epoch)
		return;
	mutex->hold_epoch = 0;
	row = find_row(&this_context()->tables[BY_BACKTRACE], taken->key);
	if (!row)
		return;
	if (!row->key) {
		memcpy(row->frames, taken->frames, sizeof(row->frames));
		open_row(row, taken->key, taken->lock, LOCK_MUTEX);
	}
	end_hold(&mutex->hold, row, waiters, now, current->rpcs_sent);
}

/* A lock is not in the list if it was taken before the start, or if its row did not fit. */
static noinline void release_out_of_order(void *lock, u64 waiters, u64 now)
{
	struct lockstat_context *context = this_context();

	for (unsigned long index = context->depth; index--;) {
		struct lockstat_held *held = &context->held[index];

		if (held->lock == lock) {
			end_hold(&held->hold, held->hold.row, waiters, now,
				 this_cpu_read(lockstat_rpcs_sent));
			*held = context->held[--context->depth];
			return;
		}
	}
}

static void lockstat_releasing(void *lock, enum lock_type type)
{
	u64 waiters = READ_ONCE(*lock_waiters(lock)), now = clock_ticks();
	struct lockstat_context *context = this_context();
	unsigned long top = context->depth - 1;

	if (likely(context->depth && context->held[top].lock == lock)) {
		const struct lock_hold *hold = &context->held[top].hold;

		context->depth = top;
		end_hold(hold, hold->row, waiters, now, this_cpu_read(lockstat_rpcs_sent));
	} else if (type == LOCK_MUTEX) {
		release_mutex(lock, waiters, now);
	} else {
		release_out_of_order(lock, waiters, now);
	}
}

DEFINE_LOCK_OBSERVER(lockstat_full, .acquired = lockstat_acquired, .waited = lockstat_waited,
		     .try_failed = lockstat_try_failed, .releasing = lockstat_releasing);
DEFINE_LOCK_OBSERVER(lockstat_contention, .waited = lockstat_waited_only,
		     .try_failed = lockstat_try_failed);

/* Observers run with preemption off, so on a CPU where this thread runs, none does. */
static void wait_for_observers(void)
{
	int cpu, pinned_before = current->pinned_cpu;

	for_each_online_cpu(cpu) {
		thread_pin(cpu);
		for (int level = 0; level < NR_LOCKSTAT_CONTEXTS; level++)
			per_cpu(lockstat_contexts, cpu)[level].depth = 0;
	}
	thread_pin(pinned_before);
	lockstat_epoch++;
}

void lockstat_record(enum lockstat_mode mode)
{
	static enum lockstat_mode lockstat_recording;

	if (mode == lockstat_recording)
		return;
	if (lockstat_recording != LOCKSTAT_OFF) {
		lock_observer_switch(&lockstat_full, false);
		lock_observer_switch(&lockstat_contention, false);
		wait_for_observers();
	}
	if (mode != LOCKSTAT_OFF)
		lock_observer_switch(mode == LOCKSTAT_FULL ? &lockstat_full : &lockstat_contention,
				     true);
	lockstat_recording = mode;
}
