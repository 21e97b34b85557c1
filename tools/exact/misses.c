/* What the recorded run's own misses cost, by kind. A replay prices its misses with that. */
#include "pages.h"

struct total {
	u64 least;
	u64 counted, counted_ticks; /* those that the summary has */
};

/* By whether the page is fetched, and by the victim. The last is what a fault around a miss adds. */
#define FAULTS_AROUND (2 * VICTIMS)
static struct total kinds[FAULTS_AROUND + 1];
static u64 other_requests;

static void add(struct total *total, u64 ticks)
{
	total->least = min(total->least ?: ticks, ticks);
	total->counted += counts_misses;
	total->counted_ticks += counts_misses ? ticks : 0;
}

void miss_begin(const struct exact_miss *miss)
{
	struct open_miss *open = &now.thread->miss;

	turn_count_work();
	open->space = miss->space;
	open->address = miss->address;
	open->object = object_missed(miss);
	open->began = thread_time();
	open->victim = NO_VICTIM;
	open->has_filled = false;
}

void miss_note_request(void)
{
	if (!now.thread->miss.began)
		other_requests += now.thread->is_program && counts_misses;
}

void miss_note_fill(bool is_remote)
{
	struct open_miss *open = &now.thread->miss;

	open->has_filled = true;
	open->is_remote = is_remote;
	pages_set_owner(open->space, open->address, open->object);
}

void miss_end(void)
{
	struct open_miss *open = &now.thread->miss;
	struct total *total = &kinds[open->is_remote * VICTIMS + open->victim];
	u64 ticks = thread_time() - open->began;

	if (open->has_filled)
		add(total, ticks);
	open->ticks_in_fault += ticks;
	turn_count_work();
	open->began = 0;
}

void miss_begin_exception(bool is_page_fault)
{
	turn_count_work();
	now.thread->miss.fault_began = is_page_fault ? thread_time() : 0;
	now.thread->miss.ticks_in_fault = 0;
}

void miss_end_fault(void)
{
	struct open_miss *open = &now.thread->miss;
	u64 ticks = thread_time() - open->fault_began - open->ticks_in_fault;

	turn_count_work();
	if (open->fault_began && open->ticks_in_fault)
		add(&kinds[FAULTS_AROUND], ticks);
	else if (open->fault_began)
		now.thread->recorded.work += ticks;
	open->fault_began = 0;
}

void misses_reset(void)
{
	for (int kind = 0; kind <= FAULTS_AROUND; kind++)
		kinds[kind].counted = kinds[kind].counted_ticks = 0;
	other_requests = 0;
}

void misses_write(FILE *file)
{
	for (int kind = 0; kind <= FAULTS_AROUND; kind++)
		fprintf(file, "cost %d %llu %llu %llu\n", kind, kinds[kind].least,
			kinds[kind].counted, kinds[kind].counted_ticks);
	fprintf(file, "requests %llu\n", other_requests);
}
