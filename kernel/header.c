/* The lines that open every log: what a reader needs to trust it, and to compare it. */
#include <asm/apic.h>
#include <asm/setup.h>
#include <lego/clock.h>
#include <lego/node.h>
#include <lego/printk.h>
#include <lego/smp.h>
#include <lib/string.h>

#define CONFIG_LINE_WIDTH 100

#define header(...) pr_emerg("legoprof: " __VA_ARGS__)

struct elf_note {
	u32 name_size, size, type;
	char name[4];
	u8 bytes[];
};

extern const struct elf_note build_id_note;
extern const char build_revision[], build_config[];

static char qemu_version[PARAM_TEXT_MAX];

DEFINE_BOOT_TEXT(qemu, "qemu", qemu_version, "QEMU's version, for the log's header");

/* Every id takes the same instructions, or it would shift all that a deterministic run does next. */
static void print_build_id(void)
{
	static const char digits[] = "0123456789abcdef";
	char hex[65] = "";

	for (u32 i = 0; i < min(build_id_note.size, (u32)sizeof(hex) / 2); i++) {
		hex[2 * i] = digits[build_id_note.bytes[i] >> 4];
		hex[2 * i + 1] = digits[build_id_note.bytes[i] & 15];
	}
	header("build id: %s\n", hex);
}

static void print_config(void)
{
	char line[LOG_LINE_MAX / 2] = "";

	for (const char *at = build_config, *end; (end = strchr(at, '\n')); at = end + 1) {
		if (line[0] && strlen(line) + (end - at) > CONFIG_LINE_WIDTH) {
			header("config:%s\n", line);
			line[0] = 0;
		}
		format_append(line, sizeof(line), " %.*s", (int)(end - at), at);
	}
	header("config:%s\n", line);
}

static void print_clock(void)
{
	char agreement[64] = "in step on all CPUs";

	if (clock_info.skew_ticks)
		format(agreement, sizeof(agreement), "OUT OF STEP between CPUs by %llu ns or more",
		       ticks_to_ns(clock_info.skew_ticks));
	if (simulated())
		header("clock: simulated, one for each CPU\n");
	else
		header("clock: tsc %llu.%03llu MHz, calibrated against %s, %s\n",
		       clock_info.khz / 1000, clock_info.khz % 1000, clock_info.reference,
		       agreement);
	header("unit: %s\n", clock_unit());
}

static void print_simulated_machine(void)
{
	char costs[LOG_LINE_MAX / 2] = "";

	sim_format_costs(costs, sizeof(costs));
	header("machine: %s\n", sim_machine_name());
	header("machine costs:%s\n", costs);
	if (sim_memory_cpus())
		header("memory cpus: %d\n", sim_memory_cpus());
}

void node_print_header(void)
{
	static const char *const roles[] = { "processor+memory", "processor", "memory" };
	static const char *const accelerators[] = { "unknown", "tcg", "kvm", "none" };

	header("log format: %d\n", LOG_FORMAT);
	print_build_id();
	header("revision: %s\n", build_revision);
	print_config();
	header("node: %llu %s\n", this_node.id, roles[this_node.role]);
	header("cpus: %d\n", num_node_cpus());
	print_clock();
	if (simulated())
		print_simulated_machine();
	header("accelerator: %s\n", accelerators[this_node.accelerator]);
	if (qemu_version[0])
		header("qemu: %s\n", qemu_version);
	header("apic: %s\n", apic_is_x2apic() ? "x2apic" : "xapic");
	if (this_node.host_cores)
		header("host cores: %llu\n", this_node.host_cores);
	header("transport: %s\n", this_node.transport);
	header("command line: %s\n", boot_info.command_line);

	pr_info("x86: Booted up 1 node, %d CPUs\n", num_node_cpus());
	machine_describe();
	if (this_node.accelerator == ACCELERATOR_TCG && !simulated())
		pr_info("Times in this log are those of QEMU's emulator (TCG), not of hardware.\n");
}
