/* The shadow stack. All that happens for each block, call and return is here. */
#include <string.h>

#include "guest.h"
#include "pages.h"

#define FIRST_FRAMES 64
/* More than fit on a program's stack, so only code that calls and never returns gets here. */
#define MAX_FRAMES (1 << 21)

static const bool always = true;

struct running now = { .paused = &always, .last = &no_block };

void frames_init(struct thread *thread, struct stack *root)
{
	thread->top = thread->frames = allocate(FIRST_FRAMES * sizeof(struct frame));
	thread->frames_end = thread->frames + FIRST_FRAMES;
	*thread->top = (struct frame){ .stack = root, .kind = FRAME_ROOT };
}

void frames_change_root(struct thread *thread, struct stack *root)
{
	book_work();
	thread->frames->stack = root;
	for (struct frame *frame = thread->frames + 1; frame <= thread->top; frame++)
		frame->stack = stack_callee(frame[-1].stack, frame->function);
}

static noinline void make_room(struct thread *thread)
{
	size_t depth = thread_depth(thread), room = thread->frames_end - thread->frames;

	if (functions.count >= thread->active_room) {
		thread->active = enlarge(thread->active, thread->active_room * sizeof(u32),
					 2 * functions.count * sizeof(u32));
		thread->active_room = 2 * functions.count;
	}
	if (depth + 1 < room)
		return;
	if (room >= MAX_FRAMES)
		die("calls are nested more than %d deep", MAX_FRAMES);
	thread->frames = enlarge(thread->frames, room * sizeof(struct frame),
				 2 * room * sizeof(struct frame));
	thread->top = thread->frames + depth;
	thread->frames_end = thread->frames + 2 * room;
}

static noinline void look_up_call(struct block *site, struct stack *caller,
				  struct function *function)
{
	if (!site->arc || site->arc->callee != function)
		site->arc = arc_from(site, function);
	site->caller = caller;
	site->callee = stack_callee(caller, function);
}

static __always_inline void push(struct thread *thread, struct function *function,
				 struct block *site, enum frame_kind kind)
{
	struct stack *caller = thread->top->stack;
	struct frame *frame;

	book_work();
	if (unlikely(thread->top + 1 == thread->frames_end || function->id >= thread->active_room))
		make_room(thread);
	if (unlikely(site->caller != caller || site->arc->callee != function))
		look_up_call(site, caller, function);
	frame = ++thread->top;
	frame->function = function;
	frame->stack = site->callee;
	frame->arc = site->arc;
	frame->return_address = site->end;
	frame->began = thread_time();
	frame->work = now.work;
	frame->kind = kind;
	frame->has_costs = frame->is_probed = false;
	frame->spans = (struct span_range){ .first = thread->log.count };
	frame->arc->calls += kind != FRAME_BASE;
	thread->active[function->id]++;
	if (unlikely(function->point) && kind != FRAME_BASE)
		probe_enter(frame);
}

void frame_push(struct function *function, struct block *site, enum frame_kind kind)
{
	push(now.thread, function, site, kind);
}

void frame_add_cost(struct frame *frame, enum cost cost, u64 amount)
{
	if (!frame->has_costs)
		memset(frame->costs, 0, sizeof(frame->costs));
	frame->has_costs = true;
	frame->costs[cost] += amount;
}

void book_cost(struct block *site, enum cost cost, u64 amount)
{
	site->costs[cost] += amount;
	now.thread->top->stack->costs[cost] += amount;
	frame_add_cost(now.thread->top, cost, amount);
}

static noinline void pass_costs_up(struct frame *frame, bool outermost)
{
	frame_add_cost(frame - 1, WORK, 0);
	for (int cost = 0; cost < COSTS; cost++) {
		frame[-1].costs[cost] += frame->costs[cost];
		frame->arc->costs[cost] += outermost ? frame->costs[cost] : 0;
	}
}

static __always_inline void pop(struct thread *thread)
{
	struct frame *frame = thread->top;
	struct function *function = frame->function;
	u64 work = now.work - frame->work, ticks = thread_time() - frame->began;
	bool outermost = !--thread->active[function->id];

	book_work();
	frame->arc->costs[WORK] += outermost ? work : 0;
	if (unlikely(frame->has_costs))
		pass_costs_up(frame, outermost);
	if (unlikely(now.careful))
		spin_note_call(frame->arc, outermost ? work : 0);
	if (unlikely(frame->is_probed))
		probe_leave(frame, ticks);
	if (unlikely(thread->replies.count))
		link_adopt_replies(thread, frame->began + ticks);
	if (outermost && frame->kind != FRAME_BASE && calls_count(function, ticks))
		calls_keep(thread, ticks);
	if (ticks < frame[-1].spans.floor || function->is_stub) {
		thread->log.count = frame->spans.first;
		thread->top--;
	} else {
		thread->top--;
		spans_add(thread, SPAN_CALL, function->id, frame->arc->site, frame->began, ticks,
			  frame->spans.is_thinned);
	}
	if (unlikely(thread->replies.count))
		link_adopt_replies(thread, thread_time());
}

void frames_pop_to(size_t depth)
{
	while (thread_depth(now.thread) > depth)
		pop(now.thread);
}

static void pop_above(const struct frame *frame)
{
	frames_pop_to(frame - now.thread->frames);
}

/* A program's frames and those of the kernel above them are never mixed up. */
static bool is_boundary(const struct frame *frame)
{
	return frame->kind >= FRAME_EXCEPTION;
}

static struct frame *innermost_boundary(const struct thread *thread)
{
	struct frame *frame = thread->top;

	while (!is_boundary(frame))
		frame--;
	return frame;
}

static bool is_active(const struct thread *thread, const struct function *function)
{
	return function->id < thread->active_room && thread->active[function->id];
}

static void follow_return(struct thread *thread, struct function *function, u64 address)
{
	for (struct frame *frame = thread->top; is_active(thread, function) && !is_boundary(frame);
	     frame--) {
		if (frame->kind == FRAME_CALL && frame->return_address == address) {
			pop_above(frame - 1);
			return;
		}
	}
}

static void follow_iret(struct thread *thread, u64 address)
{
	struct frame *frame = innermost_boundary(thread);

	pages_note_thread();
	if (frame->kind == FRAME_EXCEPTION)
		miss_end_fault();
	/* A new thread's first step into ring 3 leaves the kernel's frames for good. */
	pop_above(frame->kind == FRAME_EXCEPTION ? frame - 1 : frame);
	if (thread->has_new_program && !in_kernel(address)) {
		thread->has_new_program = false;
		frames_pop_to(0);
	}
	thread_check_name();
}

static void replace_stub(struct thread *thread, struct function *function)
{
	struct frame stub = *thread->top;

	frames_pop_to(thread_depth(thread) - 1);
	frame_push(function, stub.arc->site, stub.kind);
}

/* Into another function, and not by a call: a tail call, a longjmp, or a change of stacks. */
static void follow_jump(struct thread *thread, struct block *from, struct function *function,
			u64 address)
{
	bool calls = address == function->start, is_direct = from->ending == END_PLAIN;
	struct frame *frame = thread->top;

	if (frame->function && frame->function->is_stub && calls) {
		replace_stub(thread, function);
		return;
	}
	/* Tail calls that go round in a circle must not pile up. */
	while (frame->function != function && is_active(thread, function) &&
	       (calls || is_direct ? frame->kind == FRAME_TAIL : !is_boundary(frame)))
		frame--;
	if (frame->function == function) {
		pop_above(frame);
		arc_from(from, function)->calls += calls;
	} else if (thread->top->kind != FRAME_ROOT && (calls || is_direct)) {
		frame_push(function, from, FRAME_TAIL);
		thread->top->arc->calls -= !calls;
	} else {
		pop_above(innermost_boundary(thread));
		frame_push(function, &no_block, calls ? FRAME_CALL : FRAME_BASE);
	}
}

void frames_follow(struct function *function, u64 address)
{
	struct block *from = now.last;

	if (from->spins)
		spin_reached(from);
	switch (from->ending) {
	case END_CALL:
	case END_SYSCALL:
		frame_push(function, from, from->ending == END_CALL ? FRAME_CALL : FRAME_EXCEPTION);
		break;
	case END_SWITCH:
		thread_switch();
		/* fall through */
	case END_RETURN:
		follow_return(now.thread, function, address);
		break;
	case END_IRET:
		follow_iret(now.thread, address);
		break;
	}
	if (now.thread->top->function != function)
		follow_jump(now.thread, from, function, address);
	now.last = &no_block;
}

static __always_inline void count(struct block *block)
{
	block->count++;
	now.work += block->length;
	now.last = block;
	now.expected = block->next;
}

static noinline void enter_slowly(struct block *block)
{
	frames_follow(block->function, block->address);
	count(block);
	if (!now.careful)
		return;
	now.expected = NULL;
	if (now.thread->address)
		spin_note_block(block);
	else
		thread_on(now.cpu);
}

/* Nearly all changes of function are a plain call or its return. */
static noinline void enter_function(struct block *block)
{
	struct thread *thread = now.thread;
	struct block *from = now.last;
	struct frame *top = thread->top;

	if (unlikely(now.careful | from->spins)) {
		enter_slowly(block);
	} else if (from->ending == END_CALL) {
		push(thread, block->function, from, FRAME_CALL);
		count(block);
	} else if (from->ending == END_RETURN && top->return_address == block->address &&
		   top->kind == FRAME_CALL && top[-1].function == block->function) {
		pop(thread);
		count(block);
	} else {
		enter_slowly(block);
	}
}

void on_block(unsigned int vcpu, void *data)
{
	struct block *block = data;

	if (*now.paused)
		return;
	if (likely(block->function == now.expected))
		count(block);
	else
		enter_function(block);
}
