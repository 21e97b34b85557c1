/* The part of this kernel's port that no probe needs inline. */
#include <lego/backtrace.h>
#include <lego/drivers/virtio_port.h>
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/printk.h>
#include <lego/profile/port.h>
#include <lego/sched.h>
#include <lego/symbols.h>
#include <lego/user.h>

/* The most that struct backtrace can tell apart from return addresses. */
#define MAX_KERNEL_DEPTH 64

void *port_alloc(size_t size)
{
	return kzalloc(size);
}

void port_free(void *memory)
{
	kfree(memory);
}

int port_task_id(void)
{
	return current->id;
}

const char *port_task_name(void)
{
	return current->name;
}

int port_task_pid(void)
{
	return current->pid;
}

#ifdef CONFIG_PROFILING_POINTS
DEFINE_PER_CPU(u64, profile_covered_ticks);

static void profile_switch_spans(struct thread *previous, struct thread *next)
{
	previous->covered_ticks = this_cpu_read(profile_covered_ticks);
	this_cpu_write(profile_covered_ticks, next->covered_ticks);
}
DEFINE_SWITCH_HOOK(profile_switch_spans);
#endif

unsigned long port_plain_address(unsigned long address)
{
	return plain_address(address);
}

void port_relax(void)
{
	sleep_ns(50 * NSEC_PER_USEC);
}

unsigned long port_regs_ip(const struct pt_regs *regs)
{
	return user_mode(regs) ? user_code_address(current->code, regs->ip) : regs->ip;
}

static int add_user_frames(struct code_place place, unsigned long *frames, int capacity)
{
	static const struct user_memory memory = { read_user_nofault, user_function_at,
						   user_unwind_rule_at };
	int depth = user_stack_walk(&memory, place, frames, capacity);

	for (int i = 0; i < depth; i++)
		frames[i] = user_code_address(current->code, frames[i] - (i > 0));
	return depth;
}

noinline int port_backtrace(const struct pt_regs *regs, unsigned long *frames, int capacity,
			    bool *cut)
{
	struct backtrace trace = { .frames = frames, .capacity = min(capacity, MAX_KERNEL_DEPTH) };
	int own = !regs, depth = 0;

	if (regs)
		backtrace_from_regs(&trace, regs);
	else
		backtrace_here(&trace);
	for (int i = own; i < trace.depth; i++)
		frames[depth++] = frames[i] - !(trace.exact >> i & 1);
	if (trace.user.ip && depth < capacity)
		depth += add_user_frames(trace.user, frames + depth, capacity - depth);
	*cut = trace.cut || depth == capacity;
	return depth;
}

bool port_symbol(unsigned long address, struct symbol *symbol)
{
	return symbol_lookup(address, symbol);
}

bool port_symbol_at(unsigned int index, struct symbol *symbol)
{
	return kernel_symbol_at(index, symbol);
}

struct symbol port_kernel_text(void)
{
	return (struct symbol){ "_text", (unsigned long)_text, _etext - _text };
}

unsigned int port_mapping(unsigned long address)
{
	return is_user_code_address(address) ? address >> PROGRAM_SHIFT : 0;
}

bool port_code_is_outermost(unsigned long address)
{
	return user_code_is_outermost(address);
}

const char *port_mapping_path(unsigned int mapping)
{
	return user_program_path(mapping) ?: "";
}

int port_node_id(void)
{
	return this_node.id;
}

#define PORT_OF(stream) ((stream) == PORT_STREAM_TRACE ? PORT_TRACE : PORT_SAMPLES)

bool port_stream_present(enum port_stream stream)
{
	return virtio_port_present(PORT_OF(stream));
}

bool port_stream_write(enum port_stream stream, const void *data, size_t size)
{
	int error = virtio_port_write(PORT_OF(stream), data, size);

	if (error && stream == PORT_STREAM_TRACE)
		node_note_failure(fail(&log_output, "the host has stopped taking the trace"));
	return !error;
}
