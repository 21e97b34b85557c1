/* What another kernel calls to run the kit: from a task, with interrupts on. */
#ifndef LEGO_KIT_H
#define LEGO_KIT_H

#include <lego/profile.h>
#include <lego/profile/port.h>

/* Those that return an int give 0, or print an error and give -1. */

/* Starts the profilers. Call it once, when all CPUs run. */
int profile_kit_init(void);

/* Opens the log with the lines that `legoprof report` and `compare` go by. */
void profile_kit_header(const char *kernel_name);

/* Runs a command, such as "cat /prof/points" or "echo all reset > /prof/kpctl", into the log. */
int profile_kit_command(const char *line);

/* Prints the closing reports and the log's last line, and stops every profiler and timer. */
int profile_kit_finish(void);

/* A port_alloc() and port_free() for a kernel that has no allocator. Init takes any memory. */
void profile_arena_init(void *memory, size_t size);
void *profile_arena_alloc(size_t size);
void profile_arena_free(void *memory);

#endif
