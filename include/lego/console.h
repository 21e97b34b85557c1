/* The console and the control channel. */
#ifndef LEGO_CONSOLE_H
#define LEGO_CONSOLE_H

#include <lib/types.h>

/* Routes the serial ports' interrupts. Call it before the profilers start. */
void console_init(void);

/* Runs a line as if it were typed. A failure counts towards the node's exit status. */
void console_run(const char *line, size_t length);

/* Runs the lines of the initrd's /.rc. False if there is no such file. */
bool console_run_script(void);

/* Reads and runs commands until Ctrl-D. */
void console_interact(void);

void control_start(void);

#endif
