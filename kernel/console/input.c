/* Serial input. Bytes stay in the port until they are asked for, so its sender is held back. */
#include <asm/traps.h>
#include <lego/console.h>
#include <lego/wait.h>

#include "console.h"

#define POLL_MS 2

static struct {
	struct wait_queue arrivals;
	unsigned int vector;
	bool interrupts; /* one has come; until then the port is polled */
} inputs[NR_SERIAL_PORTS];

static void input_interrupt(struct pt_regs *regs)
{
	for (int port = 0; port < NR_SERIAL_PORTS; port++) {
		if (regs->vector == inputs[port].vector)
			WRITE_ONCE(inputs[port].interrupts, true);
		wake_up_all(&inputs[port].arrivals);
	}
}

void console_init(void)
{
	for (int port = 0; port < NR_SERIAL_PORTS; port++) {
		inputs[port].vector = irq_allocate(input_interrupt);
		serial_route_input(port, inputs[port].vector);
	}
}

u8 input_read(enum serial_port port)
{
	int byte;

	while (!wait_event_deadline(&inputs[port].arrivals, (byte = serial_poll(port)) >= 0,
				    READ_ONCE(inputs[port].interrupts) ? NO_DEADLINE :
									 deadline_in_ms(POLL_MS)))
		;
	return byte;
}
