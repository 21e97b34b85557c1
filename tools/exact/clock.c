/*
 * A CPU's clock advances by its instructions, which we count, and by jumps inside the simulator,
 * which we book to the place that went in. Each time that the clock stops, the count must match it.
 */
#include <stdlib.h>

#include "clock.h"
#include "guest.h"
#include "output.h"
#include "pages.h"

#define MAX_CPUS 128
#define VECTORS_WITH_ERROR_CODE 0x60227d00
#define VECTOR_GENERAL_PROTECTION 13
#define VECTOR_PAGE_FAULT 14
#define LONGEST_PHASE_NAME 256

struct cpu {
	struct thread *thread;
	u64 started, clock;
};

static const bool always = true;
static const bool *inside;
static const u64 *sim_clock, *sim_now, *sim_running;
static struct exact_note *note;
static struct block *interrupt_entry;

static struct cpu cpus[MAX_CPUS];
static bool interrupt_begins, emulates, ended;
static u64 written_off;

void clock_init(void)
{
	inside = &guest(bool, layout.inside);
	sim_clock = &guest(u64, layout.clock);
	sim_now = &guest(u64, layout.now);
	sim_running = &guest(u64, layout.running);
	note = &guest(struct exact_note, layout.note);
	interrupt_entry =
		block_at(layout.deliver_interrupt, (const u8[]){ 1 }, 1, 1, END_PLAIN, false);
}

void clock_set_thread(struct thread *thread)
{
	cpus[now.cpu].thread = thread;
}

void clock_write_off(u64 debt)
{
	written_off += debt;
}

static void stop_clock(void)
{
	struct thread *thread = now.thread;

	if (!thread)
		return;
	/* The kernel takes its entry for an emulated instruction off the clock again. */
	cpus[now.cpu].clock = emulates ? thread_time() - thread->ahead : *sim_clock;
	emulates = false;
	thread->stop = (struct stop){ .site = now.last->function ? now.last : interrupt_entry };
	thread_pause();
}

/* Books the time from the thread's stop until its CPU's clock reads this, and resumes it. */
static void resume(int number, u64 clock)
{
	struct cpu *cpu = &cpus[number];
	struct thread *thread;
	struct stop *stop;
	u64 from, link;

	now.cpu = number;
	if (!cpu->thread)
		*cpu = (struct cpu){ thread_on(number), clock, clock };
	thread = cpu->thread;
	stop = &thread->stop;
	from = cpu->clock + stop->debt;
	cpu->clock = clock;
	stop->debt = max(from, clock) - clock;
	thread_resume(thread, clock + stop->debt + thread->ahead);
	if (clock <= from)
		return;
	link = stop->waits ? link_share(thread, from, clock) : 0;
	book_cost(stop->site, LINK, link);
	book_cost(stop->site, stop->waits ? WAIT : MACHINE, clock - from - link);
	spans_add(thread, stop->waits ? SPAN_WAIT : SPAN_MACHINE, 0, stop->site,
		  from + thread->ahead, clock - from, 0);
	if (!stop->waits)
		spin_break();
	else if (thread->node)
		spans_make_room(thread);
}

static int running_cpu(void)
{
	u32 number = guest(u32, *sim_running + layout.cpu_number);

	if (number >= MAX_CPUS)
		die("the kernel's memory is damaged: it runs CPU %u", number);
	return number;
}

static void count_entry_code(u64 length)
{
	interrupt_entry->count += length;
	now.work += length;
}

static void begin_interrupt(void)
{
	struct thread *thread;

	resume(running_cpu(), *sim_clock - INTERRUPT_ENTRY_LENGTH);
	thread = now.thread;
	spin_break();
	frame_push(interrupt_entry->function, thread->stop.site, FRAME_INTERRUPT);
	thread->top->stop = thread->stop;
	thread->top->interrupted = now.last;
	thread->ahead += thread->stop.debt;
	now.last = &no_block;
	count_entry_code(INTERRUPT_ENTRY_LENGTH);
}

static void end_interrupt(void)
{
	struct thread *thread = now.thread;
	struct frame *frame = thread->top;

	while (frame->kind != FRAME_INTERRUPT)
		if (frame-- == thread->frames)
			die("an interrupt has ended that never began");
	spin_break();
	frames_pop_to(frame - thread->frames);
	count_entry_code(INTERRUPT_EXIT_LENGTH);
	frames_pop_to(frame - thread->frames - 1);
	now.last = frame->interrupted;
	stop_clock();
	thread->stop = frame->stop;
	thread->ahead -= thread->stop.debt;
	thread->stop.debt += INTERRUPT_EXIT_LENGTH;
}

static void start_clock(void)
{
	if (interrupt_begins)
		begin_interrupt();
	else
		resume(running_cpu(), *sim_clock);
	interrupt_begins = false;
	now.paused = inside;
}

static void finish(void)
{
	u64 clock = written_off, end = *sim_now;
	struct thread *thread;

	for (struct cpu *cpu = cpus; cpu < cpus + MAX_CPUS && cpu->thread; cpu++) {
		if (cpu->thread->stop.waits && cpu->clock < end) {
			resume(cpu - cpus, end);
			thread_pause();
		}
		cpu->thread->left_at = cpu->clock + cpu->thread->ahead + cpu->thread->stop.debt;
		clock += cpu->clock - cpu->started + cpu->thread->stop.debt;
	}
	list_for_each(thread, threads) {
		thread_resume(thread,
			      thread->is_off_cpu ? max(end, thread->left_at) : thread->left_at);
		thread_end_absence(end);
		spin_break();
		now.cpu = -1;
		frames_pop_to(0);
		clock += thread->ahead;
	}
	output_finish(clock);
	if (records_pages)
		pages_finish();
	now.paused = &always;
	ended = true;
}

static void begin_phase(u64 name_address)
{
	char *name = name_address ? guest_string(name_address, LONGEST_PHASE_NAME) : NULL;

	output_begin_phase(name);
	free(name);
}

/* Other CPUs may have run since this one stopped. */
static void read_note(void)
{
	const u64 *words = note->words;
	struct cpu *cpu = &cpus[now.cpu = running_cpu()];
	struct thread *thread = cpu->thread;

	thread_resume(thread, cpu->clock + thread->stop.debt + thread->ahead);
	if (note->kind != EXACT_NOTE_WAIT)
		spin_break();
	switch (note->kind) {
	case EXACT_NOTE_WAIT:
		thread->stop.waits = true;
		spin_reached(thread->stop.site);
		thread_pause();
		break;
	case EXACT_NOTE_IPI:
		book_cost(thread->stop.site, IPIS, 1);
		break;
	case EXACT_NOTE_REQUEST:
	case EXACT_NOTE_LONE_REQUEST:
		miss_note_request();
		link_request(words[0], words[1], words[2], *sim_now, words[3],
			     note->kind == EXACT_NOTE_REQUEST);
		break;
	case EXACT_NOTE_REPLY:
		link_reply(words[0], words[1], words[2], *sim_now, words[3]);
		break;
	case EXACT_NOTE_PHASE:
		begin_phase(words[0]);
		break;
	case EXACT_NOTE_PROGRAM:
		code_load_program(words[0], words[1], words[2], words[3]);
		break;
	case EXACT_NOTE_EXEC:
		thread->allocation.stack = 0;
		thread->has_new_program = true;
		break;
	case EXACT_NOTE_PROBE:
		function_at(words[0])->point = words[1];
		note->words[0] = 0;
		break;
	case EXACT_NOTE_END:
		finish();
	}
}

void on_mark(unsigned int vcpu, void *kind)
{
	if (ended)
		return;
	switch ((long)kind) {
	case EXACT_CLOCK_STOPS:
		stop_clock();
		break;
	case EXACT_CLOCK_STARTS:
		start_clock();
		break;
	case EXACT_INTERRUPT_BEGINS:
		interrupt_begins = true;
		break;
	case EXACT_INTERRUPT_ENDS:
		end_interrupt();
		break;
	case EXACT_NOTE:
		read_note();
	}
}

/* A block is counted when it starts, so one that does not reach its end has to be taken back. */
static bool cut_last_block(u64 inside_it, u64 new_end)
{
	struct block *whole = now.last, *part;

	if (now.work == now.resumed || inside_it < whole->address || inside_it >= whole->end)
		return false;
	spin_break();
	part = block_before(whole, new_end);
	whole->count--;
	part->count += !!part->length;
	now.work -= whole->length - part->length;
	now.last = part;
	now.expected = NULL;
	return true;
}

/* On the first push of a vector's stub, just below what the CPU has pushed. */
void on_exception(unsigned int vcpu, u32 info, u64 stack_pointer, void *data)
{
	struct block *stub = data, *site;
	u64 vector = (stub->address - layout.vector_stubs) / STUB_SIZE, ip;

	if (*now.paused)
		return;
	ip = code_address(
		guest(u64, stack_pointer + (VECTORS_WITH_ERROR_CODE >> vector & 1 ? 16 : 8)),
		now.cpu);
	if (vector == VECTOR_GENERAL_PROTECTION && now.last->ending == END_RDTSC &&
	    now.work != now.resumed &&
	    ip + now.last->sizes[now.last->nr_instructions - 1] == now.last->end) {
		now.paused = &always;
		emulates = true;
		return;
	}
	if (!cut_last_block(ip, ip))
		frames_follow(function_at(ip), ip);
	spin_break();
	site = block_of_instruction(ip);
	book_cost(site, FAULTS, vector == VECTOR_PAGE_FAULT);
	miss_begin_exception(vector == VECTOR_PAGE_FAULT);
	frame_push(stub->function, site, FRAME_EXCEPTION);
	now.last = &no_block;
	on_block(vcpu, stub);
}

/* QEMU leaves a block at an access to a device, and runs that instruction alone, unannounced. */
void on_lone_access(unsigned int vcpu, u32 info, u64 address, void *data)
{
	const struct block *lone = data;

	if (!*now.paused && now.last != lone && now.last->end != lone->end)
		cut_last_block(lone->address, lone->end);
}
