/* The machine's shape and costs, from the kernel command line. */
#include <asm/acpi.h>
#include <lego/clock.h>
#include <lego/node.h>
#include <lib/format.h>
#include <lib/math.h>

#include "sim.h"

#define PSEC_PER_MSEC 1000000000ULL
#define MAX_COST_PS (100 * PSEC_PER_MSEC)

struct sim_costs sim_costs;

static char name[PARAM_TEXT_MAX] = "unnamed";
static u64 processor_cpus, memory_cpus = 1;
static u64 instruction_ps = 1000, link_mbps;
static struct sim_costs picoseconds;
static u64 seed, random_state;

DEFINE_BOOT_TEXT(sim_machine, "machine", name, "the name of the simulated machine");
DEFINE_BOOT_PARAM(sim_cpus, "sim.cpus", &processor_cpus, 0, CONFIG_NR_CPUS,
		  "simulated CPUs; 0 for as many as the real machine has");
DEFINE_BOOT_PARAM(sim_memory_cpus, "sim.memory_cpus", &memory_cpus, 1, MAX_SIM_MEMORY_CPUS,
		  "simulated CPUs of each memory node");
DEFINE_BOOT_PARAM(sim_seed, "sim.seed", &seed, 0, U32_MAX,
		  "shifts timers and threads' turns a little, as any edit would; 0 for not at all");
DEFINE_BOOT_PARAM(cost_instruction, "cost.instruction", &instruction_ps, 10, 100000,
		  "picoseconds for an instruction");
DEFINE_BOOT_PARAM(cost_link_mbps, "cost.link_mbps", &link_mbps, 0, 100000000,
		  "the link's bandwidth in Mb/s; 0 for no limit");

#define FOR_EACH_COST(cost)                               \
	cost(fault, "entering and leaving a page fault"); \
	cost(ipi_send, "sending an IPI");                 \
	cost(ipi_deliver, "taking an interrupt");         \
	cost(invlpg, "flushing a page from the TLB");     \
	cost(full_flush, "flushing the whole TLB");       \
	cost(link_latency, "crossing the link");          \
	cost(link_request, "each request, on the link");  \
	cost(link_reply, "each reply, on the link")

#define DEFINE_COST(cost, help)                                                          \
	DEFINE_BOOT_PARAM(cost_##cost, "cost." #cost, &picoseconds.cost, 0, MAX_COST_PS, \
			  "picoseconds for " help)
FOR_EACH_COST(DEFINE_COST);

u64 sim_jitter(u64 limit)
{
	return seed && limit ? random_next(&random_state) % limit : 0;
}

int sim_processor_cpus(void)
{
	return (int)processor_cpus ?: clamp(acpi.nr_cpus, 1, CONFIG_NR_CPUS);
}

int sim_memory_cpus(void)
{
	return this_node.role == ROLE_BOTH && this_node.memory_nodes ? memory_cpus : 0;
}

const char *sim_machine_name(void)
{
	return clock_counts_instructions() ? "instructions" : name;
}

static void append_thousandths(char *text, size_t size, const char *key, u64 value)
{
	format_append(text, size, " %s=%llu.%03llu", key, value / 1000, value % 1000);
}

/* As in a machine file: nanoseconds, and Gb/s. */
void sim_format_costs(char *text, size_t size)
{
#define APPEND_COST(cost, help) append_thousandths(text, size, #cost, picoseconds.cost)
	append_thousandths(text, size, "instruction", instruction_ps);
	FOR_EACH_COST(APPEND_COST);
	append_thousandths(text, size, "link_bandwidth", link_mbps);
}

int sim_machine_init(struct output *out)
{
	bool has_costs = instruction_ps != 1000 || link_mbps;

	random_state = seed;
	clock_info.skew_ticks = MAX_LEAD;
	/* A tick is an instruction, so reading the clock needs no scaling. */
	clock_info.khz = clock_info.timer_khz = scale(1, PSEC_PER_MSEC, instruction_ps);
#define CONVERT_COST(cost, help)                                     \
	sim_costs.cost = scale(picoseconds.cost, 1, instruction_ps); \
	has_costs |= !!picoseconds.cost
	FOR_EACH_COST(CONVERT_COST);
	sim_costs.link_mib = scale(8 << 20, 1000000, link_mbps * instruction_ps);
	if (has_costs && clock_counts_instructions())
		return fail(out, "costs are times, not instructions: use clock=machine");
	return 0;
}
