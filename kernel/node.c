/* A node's identity, start and end. */
#include <asm/setup.h>
#include <lego/cut_short.h>
#include <lego/files.h>
#include <lego/mm.h>
#include <lego/mutex.h>
#include <lego/node.h>
#include <lego/panic.h>
#include <lego/printk.h>
#include <lego/profile.h>
#include <lego/report.h>
#include <lego/watchdog.h>
#include <lib/string.h>

#define CPUID_HYPERVISOR (1U << 31)
#define SIGNATURE_TCG 0x54474354 /* "TCGT" */
#define SIGNATURE_KVM 0x4b4d564b /* "KVMK" */

struct node this_node = {
	.role = !IS_ENABLED(CONFIG_COMP_MEMORY)	   ? ROLE_PROCESSOR :
		!IS_ENABLED(CONFIG_COMP_PROCESSOR) ? ROLE_MEMORY :
						     ROLE_BOTH,
	.memory_limit = U64_MAX,
	.memory_nodes = IS_ENABLED(CONFIG_COMP_MEMORY),
	.run_boot_benchmarks = 1,
};

static bool failed;

DEFINE_BOOT_CHOICE(role, "role", &this_node.role, "the managers that this node runs", "both",
		   "processor", "memory");
DEFINE_BOOT_PARAM(node, "node", &this_node.id, 0, MAX_MEMORY_NODES, "this node's number");
DEFINE_BOOT_PARAM(memory_nodes, "memory_nodes", &this_node.memory_nodes, 0, MAX_MEMORY_NODES,
		  "how many memory nodes the cluster has");
DEFINE_BOOT_CHOICE(accel, "accel", &this_node.accelerator, "what runs this machine", "unknown",
		   "tcg", "kvm", "none");
DEFINE_BOOT_PARAM(host_cores, "host_cores", &this_node.host_cores, 0, 1 << 16,
		  "the cores that the host has for us; 0 if not known");
DEFINE_BOOT_PARAM(memory_limit, "memory_limit", &this_node.memory_limit, PAGE_SIZE, U64_MAX,
		  "bytes that each memory manager may hold; by default, all that is free");
DEFINE_BOOT_PARAM(interactive, "interactive", &this_node.interactive, 0, 1,
		  "give the console to the user after the script");
DEFINE_BOOT_PARAM(bench, "bench", &this_node.run_boot_benchmarks, 0, 1, "run the boot benchmarks");
DEFINE_BOOT_TEXT(transport, "transport", this_node.transport, "what carries RPCs, or none");

static u64 detect_accelerator(void)
{
	u32 signature = cpuid(0x40000000, 0).ebx;

	if (!(cpuid(1, 0).ecx & CPUID_HYPERVISOR))
		return ACCELERATOR_NONE;
	if (signature == SIGNATURE_TCG)
		return ACCELERATOR_TCG;
	return signature == SIGNATURE_KVM ? ACCELERATOR_KVM : ACCELERATOR_UNKNOWN;
}

int node_configure(struct output *out)
{
	if (this_node.accelerator == ACCELERATOR_UNKNOWN)
		this_node.accelerator = detect_accelerator();
	if (node_has_role(ROLE_PROCESSOR) && !IS_ENABLED(CONFIG_COMP_PROCESSOR))
		return fail(out, "this image has no processor manager: set CONFIG_COMP_PROCESSOR");
	if (node_has_role(ROLE_MEMORY) && !IS_ENABLED(CONFIG_COMP_MEMORY))
		return fail(out, "this image has no memory manager: set CONFIG_COMP_MEMORY");
	if (this_node.role == ROLE_MEMORY)
		this_node.id = this_node.id ?: 1;
	else if (this_node.id != PROCESSOR_NODE)
		return fail(out, "the processor is node 0, not node %llu", this_node.id);
	if (!this_node.transport[0])
		format(this_node.transport, PARAM_TEXT_MAX, "%s",
		       this_node.role == ROLE_BOTH ? "loopback" : "none");
	if (!strcmp(this_node.transport, "none"))
		this_node.memory_nodes = 0;
	return 0;
}

int node_start_managers(struct output *out)
{
	const struct manager *manager;

	for_each_registered(manager, manager)
		if (node_has_role(manager->role) && manager->start(out))
			return -1;
	this_node.started = true;
	return 0;
}

void node_note_failure(int status)
{
	if (status)
		WRITE_ONCE(failed, true);
}

void node_shutdown(void)
{
	static DEFINE_MUTEX(shutdown_mutex);
	const struct unfinished_work *work;
	const struct manager *manager;

	/* Never released: a second request just waits for the power to go. */
	mutex_lock(&shutdown_mutex);
	for_each_registered(unfinished_work, work)
		work->end();
	profile_wind_up();
	for_each_registered(manager, manager)
		if (node_has_role(manager->role) && manager->stop)
			node_note_failure(manager->stop(&log_output));
	node_note_failure(show_closing_reports(&log_output));
}

void node_power_off(void)
{
	int status = READ_ONCE(failed) ? EXIT_FAILED : 0;

	local_irq_disable();
	watchdog_silence();
	pr_emerg("Power off: status %d\n", status);
	machine_power_off(status);
}

static int poweroff_command(struct output *out, int argc, const char **argv)
{
	if (this_node.role == ROLE_MEMORY && this_node.memory_nodes)
		return fail(out,
			    "a memory node powers off with its cluster: give poweroff to node 0");
	node_shutdown();
	node_power_off();
}
DEFINE_COMMAND(poweroff, poweroff_command, 0, 0, "",
	       "print the closing reports and end the cluster");

static int show_uptime(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "time(ns)", 0 } };
	struct report report;

	table_begin(&report, out, "uptime", "this node's clock", 16, columns);
	table_row(&report, "uptime", uptime_ns());
	table_rule(&report);
	report_end(&report);
	return 0;
}
DEFINE_FILE(uptime, "/sys/uptime", "the time since the boot", .show = show_uptime);

static int show_resources(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "n", 0 } };
	struct report report;

	table_begin(&report, out, "resources", "what this node has in use", 16, columns);
	table_row(&report, "pages_total", nr_total_pages());
	table_row(&report, "pages_free", nr_free_pages());
	table_row(&report, "objects", nr_kmalloc_objects());
	table_row(&report, "threads", thread_count());
	table_rule(&report);
	report_end(&report);
	return 0;
}
DEFINE_FILE(resources, "/sys/resources", "pages, objects and threads in use",
	    .show = show_resources);
