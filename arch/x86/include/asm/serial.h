/* The two 16550 serial ports. Output is polled; input comes by interrupt. */
#ifndef ASM_SERIAL_H
#define ASM_SERIAL_H

#include <lib/types.h>

enum serial_port {
	SERIAL_CONSOLE,
	SERIAL_CONTROL,
	NR_SERIAL_PORTS
};

/* Call it again to apply a change of serial.port or serial.baud. */
void serial_init(void);
bool serial_present(enum serial_port port);

/* The caller keeps other writers of the port away. */
void serial_write(enum serial_port port, const char *bytes, size_t size);

/* Waits until the last byte has left. */
void serial_flush(enum serial_port port);

/* The next byte, or -1 if none has arrived. */
int serial_poll(enum serial_port port);

/* A register that the port itself never changes. The port must be present. */
u8 serial_read_scratch(enum serial_port port);

/* Has the interrupt raised when input arrives, and once right away, if it can be routed. */
void serial_route_input(enum serial_port port, int vector);

#endif
