/* The sampler, the heatmap, stacks and the rings, with a made-up timer, program and host. */
#include "kit.h"

#include <lego/profile/stream.h>

#define FUNCTION_SIZE 0x100000UL
#define EVENTS 20000

static const char *const names[] = { NULL, "top", "hot", "warm", "wide" };
static u64 deadlines[CPUS];
static size_t bytes_saved[2];

int port_timer_init(void)
{
	return CPUS;
}

void port_timer_start(u64 deadline)
{
	deadlines[host_cpu] = deadline;
}

void port_timer_stop(void)
{
	deadlines[host_cpu] = 0;
}

unsigned long port_regs_ip(const port_regs_t *regs)
{
	return (unsigned long)regs;
}

int port_backtrace(const port_regs_t *regs, unsigned long *frames, int capacity, bool *cut)
{
	frames[0] = port_regs_ip(regs);
	frames[1] = FUNCTION_SIZE;
	*cut = false;
	return 2;
}

bool port_symbol(unsigned long address, struct symbol *symbol)
{
	unsigned long index = address / FUNCTION_SIZE;

	if (!index || index >= ARRAY_SIZE(names))
		return false;
	*symbol = (struct symbol){ names[index], index * FUNCTION_SIZE, FUNCTION_SIZE };
	return true;
}

bool port_stream_present(enum port_stream stream)
{
	return true;
}

bool port_stream_write(enum port_stream stream, const void *data, size_t size)
{
	bytes_saved[stream] += size;
	return true;
}

/* Lets this CPU run at an address until its timer expires. */
static void sample_at(unsigned long address)
{
	assert_true(deadlines[host_cpu]);
	now = max(now, deadlines[host_cpu]);
	profile_timer_expired((void *)address);
}

static void the_heatmap_keeps_a_function_that_is_hot_late(void **state)
{
	for (int i = 0; i < 30000; i++)
		sample_at(4 * FUNCTION_SIZE + i);
	for (int i = 0; i < 900; i++)
		sample_at((i % 3 ? 2 : 3) * FUNCTION_SIZE);
	run("cat /prof/heatmap");
	assert_int_equal(cell(log_text, "hot", 1), 600);
	assert_int_equal(cell(log_text, "warm", 1), 300);
	assert_int_equal(cell(log_text, "wide", 1) + cell(log_text, "Dropped:", 1), 30000);
}

static void samples_come_once_a_period_on_average(void **state)
{
	u64 start = now;

	for (int i = 0; i < 10000; i++)
		sample_at(2 * FUNCTION_SIZE);
	assert_in_range((now - start) / 10000, 3950000, 4050000);
	kpctl("pause");
	assert_int_equal(deadlines[0], 0);
	kpctl("resume");
}

static void stacks_are_counted_or_else_lost(void **state)
{
	kpctl("stacks on");
	for (int i = 0; i < 500; i++) {
		sample_at(2 * FUNCTION_SIZE + i);
		profile_drain();
	}
	assert_non_null(strstr(run("cat /prof/stacks"), ";top;hot\n"));
	assert_non_null(strstr(log_text, "Samples: 500 kept + 0 lost = 500 taken"));
	assert_true(bytes_saved[PORT_STREAM_SAMPLES] > 500 * 48);
	for (int i = 0; i < 1000; i++)
		sample_at(3 * FUNCTION_SIZE);
	kpctl("stacks off");
	run("cat /prof/stacks");
	assert_true(cell(log_text, "+", 1) > 0);
	assert_int_equal(cell(log_text, "Samples:", 1) + cell(log_text, "+", 1), 1500);
}

DEFINE_TRACE_EVENT(numbered, "number:u", "one of many");

static void emit_events(void)
{
	for (int i = 0; i < EVENTS; i++) {
		pass(1);
		trace_event(numbered, i);
	}
}

static void drain_often(void)
{
	for (int i = 0; i < 300; i++) {
		pass(20 * NSEC_PER_MSEC);
		profile_drain();
		sched_yield();
	}
}

static void every_event_of_every_thread_is_saved_or_lost(void **state)
{
	u64 emitted = 0, kept = 0;

	kpctl("trace numbered on");
	kpctl("trace on");
	in_threads(emit_events, drain_often);
	kpctl("trace off");
	run("cat /prof/trace");
	for (char name[] = "cpu0"; name[3] < '0' + CPUS; name[3]++) {
		emitted += cell(log_text, name, 1);
		kept += cell(log_text, name, 2);
		assert_true(cell(log_text, name, 2) > 0);
	}
	/* Three more say that the recording begins and ends. */
	assert_int_equal(emitted, THREADS * EVENTS + 3);
	assert_in_range(bytes_saved[PORT_STREAM_TRACE], kept * sizeof(struct trace_record),
			kept * sizeof(struct trace_record) * 5 / 4 + 100000);
}

UNIT_MAIN(KIT_CASE(the_heatmap_keeps_a_function_that_is_hot_late),
	  KIT_CASE(samples_come_once_a_period_on_average),
	  KIT_CASE(stacks_are_counted_or_else_lost),
	  KIT_CASE(every_event_of_every_thread_is_saved_or_lost))
