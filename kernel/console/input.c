/* Serial input. Bytes stay in the port until they are asked for, so its sender is held back. */
#include <asm/traps.h>
#include <lego/wait.h>

#include "console.h"

static struct wait_queue arrivals[NR_SERIAL_PORTS];
static bool routed[NR_SERIAL_PORTS];

static void input_interrupt(struct pt_regs *regs)
{
	for (int port = 0; port < NR_SERIAL_PORTS; port++)
		wake_up_all(&arrivals[port]);
}

u8 input_read(enum serial_port port)
{
	int byte;

	if (!routed[port])
		serial_route_input(port, irq_allocate(input_interrupt));
	routed[port] = true;
	wait_event(&arrivals[port], (byte = serial_poll(port)) >= 0);
	return byte;
}
