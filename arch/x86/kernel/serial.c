#include <asm/apic.h>
#include <asm/processor.h>
#include <asm/serial.h>
#include <asm/setup.h>
#include <lego/param.h>

enum {
	UART_DATA,
	UART_IER,
	UART_FCR,
	UART_LCR,
	UART_MCR,
	UART_LSR,
	UART_SCR = 7
};

#define COM1 0x3f8
#define COM2 0x2f8
#define NO_IRQ (-1)
#define UART_IER_RDI 0x01
#define UART_IER_THRI 0x02
#define UART_IIR_FIFO_ENABLED 0xc0
#define FIFO_SIZE 16
#define UART_LCR_DLAB 0x80
#define UART_LCR_WLEN8 0x03
#define UART_LSR_DR 0x01
#define UART_LSR_THRE 0x20
#define UART_LSR_TEMT 0x40
#define UART_LSR_NO_PORT 0xff
#define OUTPUT_DEADLINE_TICKS (1ULL << 35) /* about ten seconds; the clock may not be calibrated */

static struct uart {
	u16 base, divisor;
	u8 fifo_size, room;
	char last_sent;
	bool present, stuck;
} ports[NR_SERIAL_PORTS];

static u64 console_base = COM1, baud_choice;

DEFINE_BOOT_PARAM(serial_port, "serial.port", &console_base, 0x100, 0xfff8,
		  "the console's I/O port: 0x3f8 is COM1, and 0x2f8 COM2");
DEFINE_BOOT_CHOICE(serial_baud, "serial.baud", &baud_choice, "the serial ports' speed", "115200",
		   "57600", "38400", "19200", "9600");

static void set_up(struct uart *uart, u16 base, u16 divisor)
{
	if (uart->base == base && uart->divisor == divisor)
		return;
	*uart = (struct uart){ .base = base, .divisor = divisor };
	if (!base)
		return;
	outb(UART_LCR_DLAB, base + UART_LCR);
	outb(divisor, base + UART_DATA);
	outb(0, base + UART_IER);
	outb(UART_LCR_WLEN8, base + UART_LCR);
	outb(0, base + UART_IER);
	outb(0x07, base + UART_FCR);
	outb(0x0b, base + UART_MCR);
	uart->present = inb(base + UART_LCR) == UART_LCR_WLEN8;
	uart->fifo_size = (inb(base + UART_FCR) & UART_IIR_FIFO_ENABLED) == UART_IIR_FIFO_ENABLED ?
				  FIFO_SIZE :
				  1;
}

void serial_init(void)
{
	static const u8 divisors[] = { 1, 2, 3, 6, 12 };

	set_up(&ports[SERIAL_CONSOLE], console_base, divisors[baud_choice]);
	set_up(&ports[SERIAL_CONTROL], console_base == COM1 ? COM2 : 0, divisors[baud_choice]);
}

bool serial_present(enum serial_port port)
{
	return ports[port].present;
}

/* A port that nobody drains costs one long wait, and then drops output until it moves again. */
static bool wait_for(struct uart *uart, u8 status)
{
	u64 start = rdtsc();

	while (!(inb(uart->base + UART_LSR) & status)) {
		uart->stuck |= rdtsc() - start > OUTPUT_DEADLINE_TICKS;
		if (uart->stuck)
			return false;
	}
	uart->stuck = false;
	return true;
}

static void send(struct uart *uart, char byte)
{
	if (!uart->room && !wait_for(uart, UART_LSR_THRE))
		return;
	uart->room = (uart->room ?: uart->fifo_size) - 1;
	outb(byte, uart->base + UART_DATA);
	uart->last_sent = byte;
}

static void write_bytes(enum serial_port port, const char *bytes, size_t size)
{
	struct uart *uart = &ports[port];
	/* Behind a boot loader is a terminal, with the cursor anywhere, and not the launcher. */
	bool terminal = port == SERIAL_CONSOLE && boot_info.loader != LOADER_PVH;

	if (!uart->present)
		return;
	if (terminal && !uart->last_sent) {
		send(uart, '\r');
		send(uart, '\n');
	}
	for (size_t i = 0; i < size; i++) {
		if (terminal && bytes[i] == '\n' && uart->last_sent != '\r')
			send(uart, '\r');
		send(uart, bytes[i]);
	}
}

/* How long the port is busy depends on the host, so on a simulated machine it takes no time. */
static void sim_write_bytes(struct pt_regs *caller, u64 port, u64 bytes, u64 size, u64 unused)
{
	write_bytes(port, (const char *)bytes, size);
	sim_forget_host();
}

void serial_write(enum serial_port port, const char *bytes, size_t size)
{
	if (simulated())
		sim_call(sim_write_bytes, port, (u64)bytes, size, 0);
	else
		write_bytes(port, bytes, size);
}

void serial_flush(enum serial_port port)
{
	if (ports[port].present)
		wait_for(&ports[port], UART_LSR_TEMT);
}

int serial_poll(enum serial_port port)
{
	u16 base = ports[port].base;
	u8 status = ports[port].present ? inb(base + UART_LSR) : UART_LSR_NO_PORT;

	return status != UART_LSR_NO_PORT && status & UART_LSR_DR ? inb(base + UART_DATA) : -1;
}

u8 serial_read_scratch(enum serial_port port)
{
	return inb(ports[port].base + UART_SCR);
}

void serial_route_input(enum serial_port port, int vector)
{
	u16 base = ports[port].base;
	int irq = base == COM1 ? 4 : base == COM2 ? 3 : NO_IRQ;

	if (!ports[port].present || irq == NO_IRQ || !ioapic_route_isa(irq, 0, APIC_FIXED | vector))
		return;
	wait_for(&ports[port], UART_LSR_THRE);
	outb(UART_IER_RDI | UART_IER_THRI, base + UART_IER);
	inb(base + UART_LSR);
	outb(UART_IER_RDI, base + UART_IER);
}
