/*
 * Tells a spin's instructions from work. They are those between two waits, cpu_relax() or PAUSE
 * instructions of one call, if nothing else happened on the way.
 */
#include "output.h"
#include "pages.h"

/* A program passes no simulator, so only its shortest turns are known to have done nothing. */
#define MAX_PROGRAM_TURN 32

void spin_break(void)
{
	now.thread->turn.depth = 0;
	now.careful = !now.thread->address;
}

static bool has_room(const struct turn *turn)
{
	if (turn->depth && turn->count < MAX_TURN && thread_depth(now.thread) >= turn->depth)
		return true;
	spin_break();
	return false;
}

void spin_note_block(struct block *block)
{
	struct turn *turn = &now.thread->turn;

	if (!has_room(turn))
		return;
	turn->steps[turn->count].block = block;
	turn->steps[turn->count++].stack = now.thread->top->stack;
	turn->length += block->length;
}

void spin_note_call(struct arc *arc, u64 work)
{
	struct turn *turn = &now.thread->turn;

	if (thread_depth(now.thread) == turn->depth)
		spin_break();
	if (!has_room(turn))
		return;
	turn->steps[turn->count].block = NULL;
	turn->steps[turn->count].arc = arc;
	turn->steps[turn->count++].work = work;
}

static void move_to_waiting(u64 *costs, u64 work)
{
	costs[WORK] -= work;
	costs[WAIT] += work;
}

static void count_as_waiting(const struct turn *turn)
{
	book_work();
	for (u32 i = 0; i < turn->count; i++) {
		struct block *block = turn->steps[i].block;

		if (block) {
			block->waiting_count++;
			move_to_waiting(turn->steps[i].stack->costs, block->length);
		} else {
			move_to_waiting(turn->steps[i].arc->costs, turn->steps[i].work);
		}
	}
	now.booked = now.work -= turn->length;
	now.resumed -= turn->length;
	now.time_offset += turn->length;
	frame_add_cost(now.thread->top, WAIT, turn->length);
}

static bool did_nothing(const struct turn *turn, struct block *site)
{
	if (in_kernel(site->address))
		return true;
	if (!turn->length || turn->length > (site->shortest_turn ?: MAX_PROGRAM_TURN))
		return false;
	site->shortest_turn = turn->length;
	return true;
}

void spin_reached(struct block *site)
{
	struct turn *turn = &now.thread->turn;
	size_t depth = thread_depth(now.thread);

	if (records_pages && !in_kernel(site->address))
		sync_note_pause();
	/* One in a callee starts afresh. */
	if (turn->depth && depth > turn->depth)
		spin_break();
	if (turn->depth && turn->phase == nr_phases && did_nothing(turn, site))
		count_as_waiting(turn);
	turn->depth = depth;
	turn->phase = nr_phases;
	turn->count = turn->length = 0;
	now.careful = true;
}
