/* What the parts of the console share. */
#ifndef KERNEL_CONSOLE_CONSOLE_H
#define KERNEL_CONSOLE_CONSOLE_H

#include <asm/serial.h>

#define PROMPT "lego> "

/* Sleeps until a byte arrives. One thread at a time reads a port. */
u8 input_read(enum serial_port port);

/* Reads a line from the console into COMMAND_MAX bytes. False for Ctrl-D on an empty line. */
bool editor_read_line(char *line);

#endif
