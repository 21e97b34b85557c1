/*
 * The simulated machine: many CPUs, each with its own time, that take turns on one real CPU under
 * QEMU's instruction counter. Documentation/machine.md describes the model.
 */
#ifndef ASM_SIM_H
#define ASM_SIM_H

#include <lib/types.h>

struct output;
struct pt_regs;
struct sim_cpu;

/* In ticks, which are instructions. All zeros unless a machine was given. */
struct sim_costs {
	u64 fault, ipi_send, ipi_deliver, invlpg, full_flush;
	u64 link_latency, link_request, link_reply;
	u64 link_mib; /* the time of 2^20 bytes on the wire */
};

#define SIM_LISTENERS_ONLY (1U << 31)

/* Something that happens at a simulated time. `fire` runs in the simulator. */
struct sim_event {
	struct sim_event *next;
	u64 time;
	u32 nodes; /* a mask: those that must stop for it, even if they do not listen */
	void (*fire)(struct sim_event *event);
};

/* CPUs whose spin is skipped until there is something to see. All zeros is empty. */
struct sim_watchers {
	struct sim_cpu *first;
};

/* Runs in the simulator, where the clock stands still: it must not lock, wait or print. */
typedef void sim_service_t(struct pt_regs *caller, u64 a, u64 b, u64 c, u64 d);
typedef bool sim_condition_t(const void *argument);

#ifdef CONFIG_SIMULATION

extern bool simulation_is_on;
extern struct sim_costs sim_costs;

#define simulated() unlikely(simulation_is_on)
#define sim_cost(name) (sim_costs.name)

/* A simulated boot overwrites the code with a call, which takes no time, and as many no-ops. */
#define SIM_SITE(code)                                         \
	"661: " code "\n662: .pushsection .sim_sites, \"a\"\n" \
	".quad 661b, 662b - 661b, sim_sync_gate\n.popsection"

/*
 * Lets the other CPUs catch up with this one, so that what it does next is seen at the right time.
 * Atomic operations, clock reads and changes of the interrupt flag do this by themselves. It is two
 * no-ops, with room for a flag test and a call.
 */
static __always_inline void sim_sync(void)
{
	asm volatile inline(SIM_SITE(".rept 2; .byte 0x0f, 0x1f, 0x80, 0, 0, 0, 0; .endr")::
				    : "rax", "rdx", "cc", "memory");
}

static __always_inline void sim_call(sim_service_t *service, u64 a, u64 b, u64 c, u64 d)
{
	register u64 r8 asm("r8") = d;
	register sim_service_t *r9 asm("r9") = service;

	asm volatile("call sim_call_gate"
		     :
		     : "S"(a), "D"(b), "c"(c), "r"(r8), "r"(r9)
		     : "rax", "rdx", "cc", "memory");
}

#define __atomic_add_fetch(...) (sim_sync(), __atomic_add_fetch(__VA_ARGS__))
#define __atomic_sub_fetch(...) (sim_sync(), __atomic_sub_fetch(__VA_ARGS__))
#define __atomic_or_fetch(...) (sim_sync(), __atomic_or_fetch(__VA_ARGS__))
#define __atomic_and_fetch(...) (sim_sync(), __atomic_and_fetch(__VA_ARGS__))
#define __atomic_fetch_add(...) (sim_sync(), __atomic_fetch_add(__VA_ARGS__))
#define __atomic_fetch_sub(...) (sim_sync(), __atomic_fetch_sub(__VA_ARGS__))
#define __atomic_fetch_or(...) (sim_sync(), __atomic_fetch_or(__VA_ARGS__))
#define __atomic_fetch_and(...) (sim_sync(), __atomic_fetch_and(__VA_ARGS__))
#define __atomic_fetch_xor(...) (sim_sync(), __atomic_fetch_xor(__VA_ARGS__))
#define __atomic_exchange_n(...) (sim_sync(), __atomic_exchange_n(__VA_ARGS__))
#define __atomic_compare_exchange_n(...) (sim_sync(), __atomic_compare_exchange_n(__VA_ARGS__))
#define __atomic_store_n(...) (sim_sync(), __atomic_store_n(__VA_ARGS__))

#else

#define simulated() false
#define sim_cost(name) 0ULL
#define SIM_SITE(code) code

static inline void sim_sync(void)
{
}

#define sim_call(service, a, b, c, d) \
	((void)sizeof(&service), (void)(a), (void)(b), (void)(c), (void)(d))

#endif

sim_service_t sim_do_charge, sim_do_wait, sim_do_halt, sim_do_send_ipi, sim_do_set_timer,
	sim_do_set_nmi_timer, sim_do_claim_user_registers, sim_do_stop_others,
	sim_do_load_page_tables;

/* Keeps this CPU busy for what a mechanism of the machine costs. */
static __always_inline void sim_charge(u64 ticks)
{
	if (unlikely(ticks))
		sim_call(sim_do_charge, ticks, 0, 0, 0);
}

/*
 * Stands for a spin: returns once the condition holds, an interrupt was taken or the deadline has
 * come. With `watchers`, the condition is looked at on sim_wake(). Without, it is after each of the
 * other CPUs' atomic operations.
 */
static __always_inline void sim_wait(struct sim_watchers *watchers, sim_condition_t *condition,
				     const void *argument, u64 deadline)
{
	sim_call(sim_do_wait, (u64)watchers, (u64)condition, (u64)argument, deadline);
}

/* Before the kernel touches ring 3's FPU or FS base, which the simulated CPUs swap lazily. */
static __always_inline void sim_claim_user_registers(void)
{
	if (simulated())
		sim_call(sim_do_claim_user_registers, 0, 0, 0, 0);
}

/* For services and events: */
extern u64 sim_now;
extern u32 sim_listeners[]; /* by node: its CPUs and doorbells that a frame could wake */
void sim_event_post(struct sim_event *event, u64 time);
void sim_wake(struct sim_watchers *watchers);
/* With sim.seed, a random number below the limit; or else 0. */
u64 sim_jitter(u64 limit);
/* Lets the other nodes catch up too. */
void sim_meet(struct pt_regs *caller);
void sim_raise(int cpu, int vector);
/* After work whose length depends on the host, so that nothing later does. */
void sim_forget_host(void);

/* In an NMI: whether this CPU's NMI timer has caused it. */
bool sim_nmi_is_timers(void);

/* For the boot: */
int sim_init(struct output *out);
void sim_start_cpu(int cpu, int node, unsigned long stack_top);
int sim_processor_cpus(void);
int sim_memory_cpus(void); /* of each memory node */
const char *sim_machine_name(void);
void sim_format_costs(char *text, size_t size);

#endif
