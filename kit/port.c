/*
 * Your port: the twelve required functions. As it stands it suits one CPU that takes no interrupts,
 * and lacks a clock and a log. <lego/profile/foreign.h> has each one's rules, and the optional ones.
 */
#include <lego/kit.h>

int port_nr_cpus(void)
{
	return 1;
}

int port_cpu_id(void)
{
	return 0;
}

/* With more CPUs, interrupt each and wait for it. */
void port_on_each_cpu(void (*function)(void *argument), void *argument)
{
	unsigned long flags = port_irq_save();

	function(argument);
	port_irq_restore(flags);
}

/* Fill in: read a counter, such as the TSC, `time` or CNTVCT. */
u64 port_ticks(void)
{
	return 0;
}

/* Fill in: its ticks in a millisecond. */
u64 port_ticks_khz(void)
{
	return 0;
}

/* Fill in: turn interrupts off, and return whether they were on. */
unsigned long port_irq_save(void)
{
	return 0;
}

void port_irq_restore(unsigned long flags)
{
}

/* Or use your own allocator. */
void *port_alloc(size_t size)
{
	static char arena[512 * 1024];
	static bool ready;

	if (!ready)
		profile_arena_init(arena, sizeof(arena));
	ready = true;
	return profile_arena_alloc(size);
}

void port_free(void *memory)
{
	profile_arena_free(memory);
}

/* Fill in: print the line and a newline. */
void port_write_line(const char *line)
{
}

int port_task_id(void)
{
	return 0;
}

const char *port_task_name(void)
{
	return "kernel";
}
