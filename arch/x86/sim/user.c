/*
 * Ring 3 on simulated CPUs. A program's loads and stores pass no gate, so its threads take turns of
 * a quantum. Turns are dear on the host, so they are short only while threads wait for each other.
 */
#include <asm/pgtable.h>
#include <asm/setup.h>
#include <lego/param.h>

#include "sim.h"

#define MIN_QUANTUM 64
/* A quantum is this part of the time since threads last met, and so is the error of a hand-over. */
#define QUANTA_SINCE_MEETING 64
#define SPIN_LOOP_SIZE 64

#define VECTOR_GENERAL_PROTECTION 13
#define VECTOR_SYSCALL 0x100
#define SYS_SCHED_YIELD 24
#define SYS_FUTEX 202
#define OPCODE_RDTSC 0x310f
#define OPCODE_RDTSCP 0xf9010f
/* From an exception to the gate: see entry.S. */
#define EXCEPTION_ENTRY_LENGTH 23

struct user_cpu {
	struct user_context context; /* while another CPU has the real registers */
	bool has_context;

	/* As of its last preemption: */
	unsigned long ip, registers;
	bool spins;
};

static struct user_cpu user_cpus[CONFIG_NR_CPUS];
static u64 longest_quantum = 4000, last_meeting;

DEFINE_BOOT_PARAM(sim_quantum, "sim.quantum", &longest_quantum, 1, 1000000,
		  "the most instructions by which a program's threads run ahead of each other");

unsigned long sim_kernel_stack_top(void)
{
	return per_cpu(kernel_stack_top, sim_running->number);
}

void sim_do_claim_user_registers(struct pt_regs *regs, u64 a, u64 b, u64 c, u64 d)
{
	struct sim_cpu *owner = sim_user_registers_owner;
	struct user_cpu *coming = &user_cpus[sim_running->number];

	if (owner == sim_running)
		return;
	if (owner) {
		struct user_cpu *leaving = &user_cpus[owner->number];

		fpu_save(&leaving->context);
		leaving->context.fs_base = rdmsr(MSR_FS_BASE);
		leaving->has_context = true;
	}
	if (coming->has_context) {
		fpu_load(&coming->context);
		wrmsr(MSR_FS_BASE, coming->context.fs_base);
	}
	cpu_set_kernel_stack(0, sim_kernel_stack_top());
	sim_user_registers_owner = sim_running;
}

/* A thread whose registers have not changed in a whole turn spins, and so waits for another. */
void sim_note_preemption(const struct pt_regs *regs)
{
	struct user_cpu *cpu = &user_cpus[sim_running->number];
	unsigned long registers = 0;
	bool spins;

	/* Not %rax and %rdx, which an atomic operation changes back and forth. */
	for (const unsigned long *word = &regs->r15; word <= &regs->bx; word++)
		if (word != &regs->dx)
			registers = registers * 31 + *word;
	registers += (regs->ax > 2 ? regs->ax : 0) + 3 * (regs->dx > 2 ? regs->dx : 0);
	spins = registers == cpu->registers &&
		regs->ip - cpu->ip + SPIN_LOOP_SIZE <= 2 * SPIN_LOOP_SIZE;
	if (spins != cpu->spins)
		last_meeting = sim_clock;
	cpu->ip = regs->ip;
	cpu->registers = registers;
	cpu->spins = spins;
}

static u64 quantum(void)
{
	u64 since = sim_now > last_meeting ? sim_now - last_meeting : 0;
	u64 length = min(max(since / QUANTA_SINCE_MEETING, (u64)MIN_QUANTUM), longest_quantum);

	return length - sim_jitter(length / 2);
}

void sim_resume_user(void)
{
	real_irq_disable();
	sim_do_claim_user_registers(NULL, 0, 0, 0, 0);
	sim_in_user = true;
	sim_clock = sim_now;
	sim_prepare_to_run(quantum());
}

/* The instruction's first bytes, or those of them that are mapped. */
static u32 read_opcode(unsigned long ip)
{
	struct mm mm = { .root = phys_to_virt(read_cr(3) & PTE_ADDRESS) };
	u32 opcode = 0;

	for (int i = 0; i < 3 && ip + i < USER_END; i++) {
		const pte_t *entry = pte_lookup(&mm, ip + i, false);

		if (!entry || !(*entry & PTE_PRESENT))
			break;
		opcode |= *(u8 *)phys_to_virt((*entry & PTE_ADDRESS) + (ip + i) % PAGE_SIZE)
			  << 8 * i;
	}
	return opcode;
}

/* The real counter is no CPU's time, so ring 3 may not read it. This counts as one instruction. */
static __noreturn void emulate_rdtsc(struct pt_regs *regs, bool with_id)
{
	sim_clock = max(sim_clock - EXCEPTION_ENTRY_LENGTH + 1, sim_now);
	sim_catch_up(regs);
	regs->ax = (u32)sim_now;
	regs->dx = sim_now >> 32;
	if (with_id)
		regs->cx = sim_running->number;
	regs->ip += with_id ? 3 : 2;
	sim_resume_user();
	asm volatile("swapgs" ::: "memory");
	sim_return_from_trap(regs);
}

/* Both gates are called with ring 3's registers at the top of the stack. */
void sim_handle_user_entry(struct pt_regs *caller)
{
	struct pt_regs *regs = (struct pt_regs *)caller->sp;

	sim_in_user = false;
	if (regs->vector == VECTOR_GENERAL_PROTECTION) {
		u32 opcode = read_opcode(regs->ip);

		if ((opcode & 0xffff) == OPCODE_RDTSC || opcode == OPCODE_RDTSCP)
			emulate_rdtsc(regs, opcode == OPCODE_RDTSCP);
	}
	if (regs->vector == VECTOR_SYSCALL &&
	    (regs->ax == SYS_FUTEX || regs->ax == SYS_SCHED_YIELD))
		last_meeting = sim_clock;
	sim_catch_up(regs);
	real_irq_disable();
	sim_clock = sim_now;
	sim_prepare_to_run(0);
}

void sim_handle_user_return(struct pt_regs *caller)
{
	sim_catch_up(caller);
	sim_elapse((struct pt_regs *)caller->sp, 0);
	sim_resume_user();
}
