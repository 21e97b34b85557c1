/* The optional part of a port. A definition of your own takes the place of one of these. */
#include <lego/profile/port.h>

#define OPTIONAL __attribute__((__weak__))

OPTIONAL int port_timer_init(void)
{
	return PORT_NO_TIMER;
}

OPTIONAL void port_timer_start(u64 deadline)
{
}

OPTIONAL void port_timer_stop(void)
{
}

OPTIONAL unsigned long port_regs_ip(const port_regs_t *regs)
{
	return 0;
}

OPTIONAL bool port_cpu_is_idle(void)
{
	return false;
}

OPTIONAL int port_backtrace(const port_regs_t *regs, unsigned long *frames, int capacity, bool *cut)
{
	frames[0] = regs ? port_regs_ip(regs) : (unsigned long)__builtin_return_address(0) - 1;
	*cut = true;
	return 1;
}

OPTIONAL bool port_symbol(unsigned long address, struct symbol *symbol)
{
	return false;
}

OPTIONAL bool port_symbol_at(unsigned int index, struct symbol *symbol)
{
	return false;
}

OPTIONAL struct symbol port_kernel_text(void)
{
	return (struct symbol){ 0 };
}

OPTIONAL unsigned int port_mapping(unsigned long address)
{
	return 0;
}

OPTIONAL const char *port_mapping_path(unsigned int mapping)
{
	return "";
}

OPTIONAL unsigned long port_plain_address(unsigned long address)
{
	return address;
}

OPTIONAL bool port_stream_present(enum port_stream stream)
{
	return false;
}

OPTIONAL bool port_stream_write(enum port_stream stream, const void *data, size_t size)
{
	return false;
}

OPTIONAL void port_wake_drain(void)
{
}

OPTIONAL unsigned int port_context(void)
{
	return 0;
}

OPTIONAL int port_task_pid(void)
{
	return 0;
}

OPTIONAL u64 *port_task_words(void)
{
	return NULL;
}

OPTIONAL void port_relax(void)
{
}

OPTIONAL int port_bench_begin(void)
{
	return 0;
}

OPTIONAL void port_bench_end(int token)
{
}

OPTIONAL int port_node_id(void)
{
	return 0;
}

OPTIONAL bool port_counts_instructions(void)
{
	return false;
}

OPTIONAL const char *port_machine_name(void)
{
	return NULL;
}

OPTIONAL bool port_has_host(void)
{
	return false;
}

OPTIONAL const char *port_timer_caveat(void)
{
	return NULL;
}

OPTIONAL const char *port_partial_reason(void)
{
	return NULL;
}

OPTIONAL bool port_panicking(void)
{
	return false;
}
