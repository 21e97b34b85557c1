#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <lego/rpc/roce_packet.h>
#include <lib/format.h>
#include <lib/text.h>

#include "tool.h"

u64 now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

void log_line(const char *fmt, ...)
{
	static u64 start;
	va_list args;
	u64 us;

	start = start ?: now_ns();
	us = (now_ns() - start) / 1000;
	printf("[%5llu.%06llu] ", us / 1000000, us % 1000000);
	va_start(args, fmt);
	vprintf(fmt, args);
	va_end(args);
	if (putchar('\n') == EOF || fflush(stdout))
		die(EXIT_FAILED, "cannot write to standard output: %m");
}

void log_header(const char *node, const char *device, int argc, char **argv)
{
	char words[512] = "";

	for (int i = 1; i < argc; i++)
		format_append(words, sizeof(words), " %s", argv[i]);
	log_line("legoprof: log format: 1");
	log_line("legoprof: node: %s", node);
	log_line("legoprof: cpus: %ld", sysconf(_SC_NPROCESSORS_ONLN));
	log_line("legoprof: clock: CLOCK_MONOTONIC");
	log_line("legoprof: unit: ns");
	log_line("legoprof: transport: verbs");
	log_line("legoprof: device: %s", device);
	log_line("legoprof: program: %s%s", program_invocation_short_name, words);
}

void die(int status, const char *fmt, ...)
{
	char message[512];
	va_list args;

	va_start(args, fmt);
	vsnprintf(message, sizeof(message), fmt, args);
	va_end(args);
	fprintf(stderr, "%s: error: %s\n", program_invocation_short_name, message);
	exit(status);
}

u64 option_number(const char *option, const char *text, u64 low, u64 high)
{
	u64 value;

	if (!parse_number(text, &value) || value < low || value > high)
		die(EXIT_USAGE, "%s takes a number from %llu to %llu, not '%s'", option, low, high,
		    text);
	return value;
}

u32 option_mtu(const char *text)
{
	u64 mtu;

	if (!parse_number(text, &mtu) || mtu < ROCE_MIN_MTU || mtu > ROCE_MAX_MTU ||
	    mtu & (mtu - 1))
		die(EXIT_USAGE, "--mtu takes 256, 512, 1024, 2048 or 4096, not '%s'", text);
	return mtu;
}

u32 option_ip(const char *what, const char *text)
{
	u32 ip;

	if (!parse_ip(text, &ip) || !ip)
		die(EXIT_USAGE, "%s must be an IPv4 address such as 192.0.2.11, not '%s'", what,
		    text);
	return ip;
}

void option_unknown(char **argv)
{
	die(EXIT_USAGE, "'%s' is not an option, or lacks its value; see --help", argv[optind - 1]);
}
