/* What lego-memd and lego-rpcbench share beside RDMA: the clock, the log, errors and options. */
#ifndef TOOLS_RDMA_TOOL_H
#define TOOLS_RDMA_TOOL_H

#include <lib/types.h>

#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_SEC 1000000000ULL

enum {
	EXIT_FAILED = 1,
	EXIT_USAGE = 2
};

u64 now_ns(void);

/* One line on standard output, behind printk's prefix. */
__printf(1, 2) void log_line(const char *fmt, ...);

/* Opens a log that legoprof reads as that of a node. */
void log_header(const char *node, const char *device, int argc, char **argv);

/* Prints one line on standard error, and exits. */
__noreturn __printf(2, 3) void die(int status, const char *fmt, ...);

/* Each dies on bad input. */
u64 option_number(const char *option, const char *text, u64 low, u64 high);
u32 option_mtu(const char *text);
u32 option_ip(const char *what, const char *text);
__noreturn void option_unknown(char **argv);

#endif
