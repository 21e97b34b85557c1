#include <asm/apic.h>
#include <asm/processor.h>
#include <asm/serial.h>

enum {
	DATA,
	INTERRUPT_ENABLE,
	FIFO_CONTROL,
	LINE_CONTROL,
	MODEM_CONTROL,
	LINE_STATUS
};

#define STATUS_INPUT 0x01
#define STATUS_OUTPUT_EMPTY 0x20
#define FIFO_SIZE 16
#define OUTPUT_DEADLINE_TICKS (1ULL << 35) /* about ten seconds; the clock may not be calibrated */

static struct {
	u16 base;
	int irq;
	bool present, stuck;
} ports[NR_SERIAL_PORTS] = { { .base = 0x3f8, .irq = 4 }, { .base = 0x2f8, .irq = 3 } };

void serial_init(void)
{
	for (int port = 0; port < NR_SERIAL_PORTS; port++) {
		u16 base = ports[port].base;

		outb(0, base + INTERRUPT_ENABLE);
		/* 115200 baud, 8N1 */
		outb(0x80, base + LINE_CONTROL);
		outb(1, base + DATA);
		outb(0, base + INTERRUPT_ENABLE);
		outb(0x03, base + LINE_CONTROL);
		outb(0x07, base + FIFO_CONTROL);
		outb(0x0b, base + MODEM_CONTROL);
		ports[port].present = inb(base + LINE_CONTROL) == 0x03;
	}
}

bool serial_present(enum serial_port port)
{
	return ports[port].present;
}

/* A port that nobody drains costs one long wait, and then drops output until it moves again. */
static bool wait_for_room(enum serial_port port)
{
	u64 start = rdtsc();

	while (!(inb(ports[port].base + LINE_STATUS) & STATUS_OUTPUT_EMPTY)) {
		ports[port].stuck |= rdtsc() - start > OUTPUT_DEADLINE_TICKS;
		if (ports[port].stuck)
			return false;
	}
	ports[port].stuck = false;
	return true;
}

void serial_write(enum serial_port port, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (i % FIFO_SIZE == 0 && !wait_for_room(port))
			return;
		outb(bytes[i], ports[port].base + DATA);
	}
}

int serial_poll(enum serial_port port)
{
	u16 base = ports[port].base;

	return inb(base + LINE_STATUS) & STATUS_INPUT ? inb(base + DATA) : -1;
}

void serial_route_input(enum serial_port port, int vector)
{
	ioapic_route_isa(ports[port].irq, 0, APIC_FIXED | vector);
	outb(1, ports[port].base + INTERRUPT_ENABLE);
}
