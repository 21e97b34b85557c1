/*
 * Each thread's shadow stack, and the state of the one that runs. Nothing here reads a frame
 * pointer: a stack follows the calls, returns and jumps that QEMU executes.
 */
#ifndef EXACT_THREAD_H
#define EXACT_THREAD_H

#include "spans.h"
#include "tree.h"

#define MAX_THREAD_NAME 64
#define MAX_TURN 256
#define MAX_FLIGHTS 64

enum frame_kind {
	FRAME_CALL,
	FRAME_TAIL,	 /* entered by a jump, so it ends with its caller */
	FRAME_BASE,	 /* its call was not seen */
	FRAME_EXCEPTION, /* or a system call */
	FRAME_INTERRUPT,
	FRAME_ROOT,
};

/* A visit to the simulator. */
struct stop {
	struct block *site;
	bool waits;
	u64 debt; /* instructions that have been counted, but whose time is yet to pass */
};

struct frame {
	struct function *function;
	struct stack *stack;
	struct arc *arc;
	u64 return_address;
	u64 began, work; /* the thread's time and work by then */
	u8 kind;
	bool has_costs, is_probed;
	struct span_range spans;

	u64 costs[COSTS]; /* inclusive, but for WORK; valid with has_costs */
	u64 covered;	  /* if probed */

	/* What an interrupt came into: */
	struct stop stop;
	struct block *interrupted;
};

/* What has run since the thread was last at a spin. */
struct turn {
	size_t depth; /* of the spin's frame; 0 if there is none */
	u32 phase, count, length;
	struct {
		struct block *block; /* with its stack, or else an arc and its work */
		struct stack *stack;
		struct arc *arc;
		u64 work;
	} steps[MAX_TURN];
};

struct thread {
	struct frame *top, *frames, *frames_end;
	u32 *active; /* by a function's id: its frames */
	size_t active_room;
	struct span_log log;
	struct list replies; /* that no call has taken up yet */

	u64 address; /* of the guest's; 0 until the scheduler has started */
	int node;
	char name[MAX_THREAD_NAME];
	bool is_program;
	bool has_new_program; /* so its way back to ring 3 ends all its frames */

	/* While it does not run: */
	struct block *last;
	u64 work, left_at;
	bool is_off_cpu, sleeps;
	struct stop stop;

	u64 ahead; /* the debts of the stops that its interrupts came into */
	u64 last_reply;
	int nr_flights;
	struct flight {
		u64 from, to;
	} flights[MAX_FLIGHTS]; /* when its messages are on a link; in order, and apart */
	struct turn turn;

	/* For --record-pages: */
	struct recorded_thread {
		u64 number, parent; /* 0 for the kernel's own */
		u64 space;
		u64 work, counted_at; /* the first is not in the file yet */
		u64 all_work, work_at_pause, nr_spins;
		u64 locked_at;
		bool wants_space, sleeps;
		bool wants_lock, waits_for_lock; /* one that another holds; the second in a futex */
	} recorded;
	struct open_miss {
		u64 began, fault_began; /* or 0 */
		u64 ticks_in_fault, space, address;
		u32 object, victim;
		bool has_filled, is_remote;
	} miss;
	struct open_allocation {
		u64 stack; /* at the allocator's entry; 0 outside one */
		u64 return_address, site, size;
	} allocation;
};

struct running {
	const bool *paused; /* the guest's clock stands still */
	struct function *expected;
	struct block *last;
	u64 work;
	u64 booked;	 /* the work that some stack has */
	u64 time_offset; /* the thread's time, less its work */
	u64 resumed;	 /* its work when it last came back from the simulator */
	bool careful;	 /* every block needs a closer look */
	struct thread *thread;
	int cpu;
};

extern struct running now;

/* A thread's time never goes back, as its CPU's does for an interrupt that was due earlier. */
static inline u64 thread_time(void)
{
	return now.time_offset + now.work;
}

static inline size_t thread_depth(const struct thread *thread)
{
	return thread->top - thread->frames;
}

static inline void book_work(void)
{
	now.thread->top->stack->costs[WORK] += now.work - now.booked;
	now.booked = now.work;
}

/* frames.c */
void frames_init(struct thread *thread, struct stack *root);
void frames_change_root(struct thread *thread, struct stack *root);
void frame_push(struct function *function, struct block *site, enum frame_kind kind);
void frames_pop_to(size_t depth);
void frame_add_cost(struct frame *frame, enum cost cost, u64 amount);
/* To the site, to the running thread's stack, and to all its frames. */
void book_cost(struct block *site, enum cost cost, u64 amount);
/* The block that ran last has led to this address. */
void frames_follow(struct function *function, u64 address);
void on_block(unsigned int vcpu, void *block);

/* thread.c */
extern struct list threads;
/* The thread that the guest has on that CPU. */
struct thread *thread_on(int cpu);
/* NULL if it has never run. */
struct thread *thread_known_at(u64 address);
void thread_pause(void);
void thread_resume(struct thread *thread, u64 time);
void thread_switch(void);
void thread_check_name(void);
void thread_end_absence(u64 time);

/* spin.c */
void spin_reached(struct block *site);
void spin_note_block(struct block *block);
void spin_note_call(struct arc *arc, u64 work);
void spin_break(void);

/* probe.c */
void probe_enter(struct frame *frame);
void probe_leave(const struct frame *frame, u64 ticks);

/* link.c */
void link_request(int node, int slot, u64 bytes, u64 sent, u64 arrival, bool is_awaited);
void link_reply(int node, int slot, u64 bytes, u64 sent, u64 arrival);
/* How much of that time one of the thread's messages was under way. */
u64 link_share(struct thread *thread, u64 from, u64 to);
void link_adopt_replies(struct thread *thread, u64 time);
void link_forget(struct thread *thread);

#endif
