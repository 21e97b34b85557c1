/* This machine's place in the cluster, and the managers that it runs. */
#ifndef LEGO_NODE_H
#define LEGO_NODE_H

#include <asm/sim.h>
#include <lego/output.h>
#include <lego/param.h>

#define PROCESSOR_NODE 0
#define MAX_MEMORY_NODES 8

enum {
	ROLE_BOTH,
	ROLE_PROCESSOR,
	ROLE_MEMORY
};
enum {
	ACCELERATOR_UNKNOWN,
	ACCELERATOR_TCG,
	ACCELERATOR_KVM,
	ACCELERATOR_NONE
};

/* From the kernel command line. */
struct node {
	u64 role, id, memory_nodes;
	u64 accelerator;
	u64 host_cores;	  /* 0 if not known */
	u64 memory_limit; /* bytes that a memory manager may hold for programs */
	u64 interactive;
	u64 run_boot_benchmarks;
	char transport[PARAM_TEXT_MAX];

	bool started; /* its profilers and managers are up */
};

extern struct node this_node;

static inline bool node_has_role(int role)
{
	return this_node.role == ROLE_BOTH || this_node.role == (u64)role;
}

static inline bool under_hypervisor(void)
{
	return this_node.accelerator != ACCELERATOR_NONE;
}

/* Whether a host can take time from our CPUs. */
static inline bool host_shares_cores(void)
{
	return under_hypervisor() && !simulated();
}

/* Whether so many busy virtual CPUs must take turns on the host. */
static inline bool oversubscribed(u64 busy_cpus)
{
	return this_node.host_cores && busy_cpus > this_node.host_cores;
}

/* start and stop return 0, or the result of fail(). The memory manager starts first. */
struct manager {
	int role;
	int (*start)(struct output *out);
	int (*stop)(struct output *out);
};

#define DEFINE_MANAGER(name, ...)                                     \
	static const struct manager name##_manager = { __VA_ARGS__ }; \
	REGISTER(manager, name, name##_manager)

/* Fills in what the command line left out, and checks the rest. */
int node_configure(struct output *out);
void node_print_header(void);
int node_start_managers(struct output *out);

/* If status is not 0, the node's exit status will not be either. */
void node_note_failure(int status);

/* The first stops the managers and prints the closing reports; the second cuts the power. */
void node_shutdown(void);
__noreturn void node_power_off(void);

#endif
