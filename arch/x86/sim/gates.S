/*
 * The ways into and out of the simulator. The clock is the real instruction counter plus
 * sim_offset, as read by the first instruction of a gate: every length here is part of that sum.
 */
#include <asm/layout.h>
#include <asm/entry.inc>

#define REGS_R11 (4 * 8)
#define REGS_R10 (5 * 8)
#define REGS_R9 (6 * 8)
#define REGS_R8 (7 * 8)
#define REGS_DI (9 * 8)
#define REGS_SI (10 * 8)
#define REGS_CX (12 * 8)
#define REGS_IP (17 * 8)
#define REGS_SP (20 * 8)
#define CALL_SIZE 5

/*
 * A trap can arrive before a gate has stopped the clock. It then goes back to the call, by a table
 * that gives for each instruction how many have run since; see leave_gate().
 */
.macro step instruction:vararg
9:	\instruction
	.pushsection .rodata.sim_steps, "a"
	.quad 9b, steps_done
	.popsection
	.set steps_done, steps_done + 1
.endm

.macro read_clock
	.set steps_done, 1
	step rdtsc
	step shl $32, %rdx
	step or %rdx, %rax
	step add sim_offset(%rip), %rax
.endm

/* Starts the clock at sim_clock, as of the last of `more` further instructions. */
.macro start_clock more
	rdtsc
	shl $32, %rdx
	or %rax, %rdx
	mov sim_clock(%rip), %rax
	sub %rax, %rdx
	not %rdx
	add $(1 - (8 + \more) - 2), %rdx
	mov %rdx, sim_offset(%rip)
	exact_mark EXACT_CLOCK_STARTS
	movb $0, sim_inside(%rip)
.endm

/* Calls the handler with the caller's place in a struct pt_regs, and keeps all but %rax and %rdx. */
.macro enter handler, service
	cmpb $0, sim_inside(%rip)
	jne already_inside
	movb $1, sim_inside(%rip)
	mov sim_horizon(%rip), %rdx
	mov %rdx, sim_last_horizon(%rip)
	movq $0, sim_horizon(%rip)
	mov %rax, sim_clock(%rip)
	exact_mark EXACT_CLOCK_STOPS
	mov (%rsp), %rax
	lea 8(%rsp), %rdx
	push $KERNEL_DS
	push %rdx
	pushfq
	push $KERNEL_CS
	sub $CALL_SIZE, %rax
	push %rax
	sub $REGS_IP, %rsp
	mov %r11, REGS_R11(%rsp)
	mov %r10, REGS_R10(%rsp)
	mov %r9, REGS_R9(%rsp)
	mov %r8, REGS_R8(%rsp)
	mov %rbp, REGS_BP(%rsp)
	mov %rdi, REGS_DI(%rsp)
	mov %rsi, REGS_SI(%rsp)
	mov %rcx, REGS_CX(%rsp)
	movq $\service, REGS_VECTOR(%rsp)
	mov %rsp, %rdi
	call \handler
	jmp leave_simulator
.endm

	.section .rodata.sim_steps, "a"
	.balign 8
	.globl sim_steps, sim_steps_end
sim_steps:

	.text
	.globl sim_gates_start, sim_gates_end
sim_gates_start:

/* The way out of a gate that has nothing to do. Its `length` instructions do not count. */
.macro pass_unless_at horizon, length, store:vararg
	step cmp \horizon(%rip), %rax
	step jae 1f
	step mov %rax, sim_now(%rip)
	.ifnb \store
	step \store
	.endif
	step subq $\length, sim_offset(%rip)
	.set steps_done, -1
	step ret
.endm

/* Returns the clock. */
function sim_sync_gate
	read_clock
	pass_unless_at sim_horizon, 10
1:	enter sim_handle_call, 0
already_inside:
	mov sim_now(%rip), %rax
	ret
leave_simulator:
	mov REGS_R11(%rsp), %r11
	mov REGS_R10(%rsp), %r10
	mov REGS_R9(%rsp), %r9
	mov REGS_R8(%rsp), %r8
	mov REGS_DI(%rsp), %rdi
	mov REGS_SI(%rsp), %rsi
	mov REGS_CX(%rsp), %rcx
	add $(REGS_SP + 16), %rsp
	.globl sim_start_clock
sim_start_clock:
	start_clock 1
	ret
end_function sim_sync_gate

function sim_call_gate
	read_clock
	enter sim_handle_call, 1
end_function sim_call_gate

function sim_stop_clock
	read_clock
	movb $1, sim_inside(%rip)
	movq $0, sim_horizon(%rip)
	mov %rax, sim_clock(%rip)
	exact_mark EXACT_INTERRUPT_ENDS
	ret
end_function sim_stop_clock

#ifdef CONFIG_COMP_PROCESSOR
function sim_user_entry_gate
	read_clock
	step cmpq $14, REGS_VECTOR + 8(%rsp)
	step jne 1f
	pass_unless_at sim_horizon, 13, movb $0, sim_in_user(%rip)
1:	enter sim_handle_user_entry, 0
end_function sim_user_entry_gate

function sim_user_return_gate
	read_clock
	pass_unless_at sim_user_horizon, 11, movb $1, sim_in_user(%rip)
1:	enter sim_handle_user_return, 0
end_function sim_user_return_gate
#endif

/* The real machine's interrupts and NMIs, which no simulated CPU takes directly. */
	.balign 16
function sim_vector_stubs
	.set vector, 0
	.rept 256
	.balign 16
	push $0
	push $vector
	jmp trap_entry
	.set vector, vector + 1
	.endr
trap_entry:
	save_registers
	cld
	rdtsc /* the 22nd instruction: TRAP_ENTRY_LENGTH */
	shl $32, %rdx
	lea (%rax, %rdx), %rsi
	call sim_trap_arrives
	test %rax, %rax
	jz 2f
	/* On to the interrupted thread's stack. Only IRET lets the next NMI in. */
	push $KERNEL_DS
	push %rax
	pushfq
	push $KERNEL_CS
	push $1f
	iretq
1:	exact_mark EXACT_CLOCK_STOPS
	mov %rsp, %rdi
	call sim_handle_trap
	mov %rsp, %rdi
	.globl sim_return_from_trap
sim_return_from_trap:
	mov %rdi, %rsp
	start_clock 17
2:	restore_registers
	iretq
end_function sim_vector_stubs

/* Where switch_stacks first takes a new CPU. */
function sim_cpu_entry
	call sim_cpu_first_run
	push $0
	push $start_simulated_cpu
	jmp sim_start_clock
end_function sim_cpu_entry

sim_gates_end:

	.section .rodata.sim_steps, "a"
sim_steps_end:
