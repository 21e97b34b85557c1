/* The order of the boot. */
#include <asm/acpi.h>
#include <asm/apic.h>
#include <asm/serial.h>
#include <asm/setup.h>
#include <asm/tlb.h>
#include <lego/bench.h>
#include <lego/console.h>
#include <lego/cut_short.h>
#include <lego/drivers/pci.h>
#include <lego/drivers/virtio_port.h>
#include <lego/files.h>
#include <lego/function_probe.h>
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/panic.h>
#include <lego/printk.h>
#include <lego/profile.h>
#include <lego/rpc/echo.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/spin_wait.h>
#include <lego/symbols.h>
#include <lego/timer.h>
#include <lego/watchdog.h>
#include <lib/string.h>

#define COMMAND_WORD "cmd="
#define PROBE_TURNS 200000

static const char *words[MAX_WORDS];
static int nr_words;
static u64 probe_only;

DEFINE_BOOT_PARAM(probe, "probe", &probe_only, 0, 1,
		  "only time a short loop, to choose an accelerator");

static void require(int status)
{
	node_note_failure(status);
	if (status)
		node_power_off();
}

static const char *command_in(const char *word)
{
	return strncmp(word, COMMAND_WORD, strlen(COMMAND_WORD)) ? NULL :
								   word + strlen(COMMAND_WORD);
}

static int parse_command_line(struct output *out)
{
	static char line[COMMAND_LINE_SIZE];

	if (boot_info.command_line_cut)
		return fail(out, "the kernel command line has at most %d bytes",
			    COMMAND_LINE_SIZE - 1);
	nr_words = command_split(out, memcpy(line, boot_info.command_line, sizeof(line)), words);
	for (int i = 0; i < nr_words; i++) {
		if (!command_in(words[i]) && param_set(out, words[i], true))
			return -1;
		/* An error in a later word goes to the port that this one may have chosen. */
		serial_init();
	}
	return min(nr_words, 0);
}

static int check_initrd(struct output *out)
{
	enum cpio_result result;
	struct cpio_file file;
	size_t position = 0;

	do
		result = initrd_next(&position, &file);
	while (result == CPIO_FILE);
	if (result == CPIO_DAMAGED)
		return fail(out, "the initrd is not a whole cpio (newc) archive, from byte %zu",
			    position);
	return 0;
}

static __noreturn void probe_accelerator(void)
{
	u64 start = clock_ticks();

	for (int turn = 0; turn < PROBE_TURNS; turn++)
		barrier();
	pr_info("accel probe: %llu ns\n", ticks_to_ns(clock_ticks() - start));
	node_power_off();
}

static void run_commands(void)
{
	bool scripted = false;

	for (int i = 0; i < nr_words; i++) {
		const char *command = command_in(words[i]);

		if (command)
			console_run(command, strlen(command));
		scripted |= !!command;
	}
	scripted |= console_run_script();
	if (this_node.interactive || !scripted)
		console_interact();
}

static void init_thread(void *unused)
{
	pci_scan();
	smp_start_cpus();
	paging_drop_identity_map();
	flush_tlb_range(&kernel_mm, 0, TLB_FLUSH_ALL);
	tsc_check_cpus();
	node_print_header();
	pci_print_devices();
	/* Any other machine's virtio ports are there for someone else. */
	if (boot_info.loader == LOADER_PVH)
		require(virtio_ports_init(&log_output));
	console_init();
	echo_init();
	require(profile_init(&log_output));
	require(node_start_managers(&log_output));
	watchdog_start();
	cut_short_start();
	control_start();
	/* A memory node in a cluster does what the processor asks, and nothing else. */
	while (this_node.role == ROLE_MEMORY && this_node.memory_nodes) {
		prepare_to_sleep();
		schedule();
	}
	node_note_failure(bench_run_at_boot(&log_output));
	thread_pin(ANY_CPU);
	run_commands();
	node_shutdown();
	node_power_off();
}

void start_kernel(u32 magic, u32 address)
{
	int status;

	serial_init();
	cpu_init(0);
	format_symbol_lookup = symbol_lookup;
	boot_info_read(magic, address);
	status = parse_command_line(&log_output);
	page_alloc_init();
	paging_init();
	apic_init_cpu();
	acpi_init();
	/* Only now do we know how to power off. */
	require(status);
	ioapic_init();
	require(node_configure(&log_output));
	require(check_initrd(&log_output));
	require(tsc_init(&log_output));
	if (probe_only)
		probe_accelerator();
	timer_init();
	spin_wait_init();
	smp_init();
	require(function_probes_init(&log_output));
	thread_init();
	sched_init_cpu(0);
	BUG_ON(!thread_start("init", 0, init_thread, NULL));
	cpu_idle();
}
