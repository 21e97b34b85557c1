/* `fault NAME` breaks the kernel on purpose, to test how failures are reported. */
#include <asm/processor.h>
#include <lego/command.h>
#include <lego/panic.h>

#define DEFINE_FAULT(name, help) DEFINE_COMMAND_OF(fault, name, fault_##name, 0, 0, "", help)

static int fault_panic(struct output *out, int argc, const char **argv)
{
	panic("asked for by `fault panic`");
}
DEFINE_FAULT(panic, "call panic()");

static int fault_oops(struct output *out, int argc, const char **argv)
{
	int *unmapped = (int *)0xdead000;

	asm("" : "+r"(unmapped));
	return READ_ONCE(*unmapped);
}
DEFINE_FAULT(oops, "read unmapped memory");

static int fault_hang(struct output *out, int argc, const char **argv)
{
	local_irq_disable();
	for (;;)
		barrier();
	return 0;
}
DEFINE_FAULT(hang, "loop with interrupts off");

static noinline int fault_stack(struct output *out, int argc, const char **argv)
{
	volatile int depth = argc;

	return depth < 0 ? 0 : fault_stack(out, depth + 1, argv) + depth;
}
DEFINE_FAULT(stack, "overflow the stack");

static int fault_command(struct output *out, int argc, const char **argv)
{
	return command_dispatch(COMMAND_TABLE(fault, "fault", "fault "), out, argc, argv);
}
DEFINE_COMMAND(fault, fault_command, 0, 4, "NAME [ARG]...", "break the kernel on purpose");
