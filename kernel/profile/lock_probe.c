/* Points each lock probe at its one observer, or at a function that calls them all. */
#include <lego/lock_probe.h>
#include <lego/panic.h>
#include <lego/sched.h>
#include <lego/symbols.h>

struct lock_calls profile_lock_calls __aligned(CACHE_LINE);

#define tell_all(event, ...)                                                  \
	do {                                                                  \
		const struct lock_observer *observer;                         \
                                                                              \
		for_each_registered(lock_observer, observer)                  \
			if (READ_ONCE(observer->on) && observer->calls.event) \
				observer->calls.event(__VA_ARGS__);           \
	} while (0)

static void tell_all_acquired(void *lock, enum lock_type type, const struct lock_frame *frame)
{
	tell_all(acquired, lock, type, frame);
}

static void tell_all_waiting(void *lock, enum lock_type type, const struct lock_frame *frame)
{
	tell_all(waiting, lock, type, frame);
}

static void tell_all_waited(void *lock, enum lock_type type, const struct lock_frame *frame,
			    const struct lock_wait *wait)
{
	tell_all(waited, lock, type, frame, wait);
}

static void tell_all_try_failed(void *lock, enum lock_type type, const struct lock_frame *frame)
{
	tell_all(try_failed, lock, type, frame);
}

static void tell_all_releasing(void *lock, enum lock_type type)
{
	tell_all(releasing, lock, type);
}

#define connect(event)                                                                  \
	do {                                                                            \
		__typeof__(profile_lock_calls.event) call = NULL;                       \
		const struct lock_observer *observer;                                   \
                                                                                        \
		for_each_registered(lock_observer, observer)                            \
			if (observer->on && observer->calls.event)                      \
				call = call ? tell_all_##event : observer->calls.event; \
		WRITE_ONCE(profile_lock_calls.event, call);                             \
	} while (0)

void lock_observer_switch(struct lock_observer *switched, bool on)
{
	WRITE_ONCE(switched->on, on);
	/* Ends before beginnings: whoever sees a hold begin must also see it end. */
	connect(releasing);
	connect(waited);
	connect(waiting);
	connect(try_failed);
	connect(acquired);
}

/* The locks that a panic's reports walk through are not to be in them. */
static void lock_probes_disconnect(void)
{
	profile_lock_calls = (struct lock_calls){ 0 };
}
DEFINE_PANIC_REPORT(lock_probes_disconnect);

unsigned long lock_probe_caller(const struct lock_frame *frame)
{
	/* Code in the lock text is C with frame pointers, so each step lands on a real frame. */
	while (frame && in_lock_text(frame->return_address - 1))
		frame = frame->outer;
	return frame ? frame->return_address : 0;
}
