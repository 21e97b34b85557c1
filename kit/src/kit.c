/* Starts the profilers in another kernel, and gives them its log. */
#include <lego/files.h>
#include <lego/kit.h>
#include <lego/kpctl.h>
#include <lego/left_out.h>

#define LONGEST_COMMAND 299

extern char profile_percpu_start[], profile_percpu_end[];

unsigned long profile_cpu_offsets[PORT_MAX_CPUS];
u64 profile_boot_ticks;
static bool started, has_failed;

static void write_to_log(struct output *out, const char *line)
{
	port_write_line(line);
}

struct output log_output = { write_to_log, .reaches_log = true };

/* The kit has no initrd, and no list of what other configurations have. */
enum cpio_result initrd_next(size_t *position, struct cpio_file *file)
{
	return CPIO_END;
}

int fail_if_left_out(struct output *out, const char *kind, const char *name)
{
	return 0;
}

static void use_copy(void *copies)
{
	int cpu = port_cpu_id();

	if (cpu)
		profile_cpu_offsets[cpu] =
			(unsigned long)((void **)copies)[cpu] - (unsigned long)profile_percpu_start;
}

static int copy_per_cpu_data(struct output *out)
{
	size_t size = (unsigned long)profile_percpu_end - (unsigned long)profile_percpu_start;
	static void *copies[PORT_MAX_CPUS];

	for (int cpu = 1; cpu < port_nr_cpus(); cpu++) {
		copies[cpu] = port_alloc(size);
		if (copies[cpu])
			continue;
		while (--cpu)
			port_free(copies[cpu]);
		return fail(out, "port_alloc() has no room for %zu bytes of data a CPU", size);
	}
	/* Each changes over by itself, so never in the middle of a probe's write. */
	port_on_each_cpu(use_copy, copies);
	return 0;
}

int profile_kit_init(void)
{
	struct output *out = &log_output;

	if (profile_boot_ticks)
		return fail(out, "profile_kit_init() can be called only once");
	if (port_nr_cpus() < 1 || port_nr_cpus() > PORT_MAX_CPUS)
		return fail(out, "port_nr_cpus() is %d, not 1 to %d; see PORT_MAX_CPUS in config.h",
			    port_nr_cpus(), PORT_MAX_CPUS);
	if (!port_ticks() || !port_ticks_khz())
		return fail(out, "the port has no clock: port_ticks() or port_ticks_khz() is 0");
	profile_boot_ticks = port_ticks();
	format_symbol_lookup = port_symbol;
	if (copy_per_cpu_data(out) || profile_init(out))
		return -1;
	started = true;
	return 0;
}

void profile_kit_header(const char *kernel_name)
{
	struct output *out = &log_output;

	out_line(out, "legoprof: log format: %d", LOG_FORMAT);
	out_line(out, "legoprof: node: %d processor", port_node_id());
	out_line(out, "legoprof: cpus: %d", port_nr_cpus());
	out_line(out, "legoprof: clock: %llu kHz", port_ticks_khz());
	out_line(out, "legoprof: unit: %s", clock_unit());
	out_line(out, "legoprof: kernel: %s", kernel_name);
}

static int check_started(void)
{
	return started ? 0 : fail(&log_output, "profile_kit_init() has not succeeded");
}

static int run_line(const char *line)
{
	char words[LONGEST_COMMAND + 1];

	if (check_started())
		return -1;
	if (format(words, sizeof(words), "%s", line) > LONGEST_COMMAND)
		return fail(&log_output, "a command has at most %d characters", LONGEST_COMMAND);
	out_line(&log_output, "lego> %s", line);
	return run_command(&log_output, words) ? -1 : 0;
}

int profile_kit_command(const char *line)
{
	int status = run_line(line);

	has_failed |= status;
	return status;
}

int profile_kit_finish(void)
{
	int status;

	if (check_started())
		return -1;
	profile_wind_up();
	status = show_closing_reports(&log_output);
	profile_pause();
	/* A log that stops short of this line gets no verdict. */
	out_line(&log_output, "Power off: status %d", status || has_failed);
	return status;
}
