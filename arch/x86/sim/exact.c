/* The description of this kernel for the QEMU plugin, and the notes that kernel code sends it. */
#include <asm/exact.h>
#include <asm/setup.h>
#include <lego/profile.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/symbols.h>

#include "sim.h"

extern const struct exact_mark exact_marks[], exact_marks_end[];

struct exact_note exact_note_data;

static const struct exact_layout exact_layout __used = {
	.magic = EXACT_MAGIC,
	.version = EXACT_ABI_VERSION,
	.address = (u64)&exact_layout,
	.kernel_map = KERNEL_MAP,
	.direct_map = DIRECT_MAP,
	.direct_map_size = DIRECT_MAP_SIZE,
	.page_tables = (u64)&kernel_mm.root,
	.marks = (u64)exact_marks,
	.marks_end = (u64)exact_marks_end,
	.note = (u64)&exact_note_data,

	.text = (u64)_text,
	.text_end = (u64)_etext,
	.symbol_count = (u64)&ksym_count,
	.symbols = (u64)ksym_table,
	.symbol_names = (u64)ksym_names,
	.gates = (u64)sim_gates_start,
	.gates_end = (u64)sim_gates_end,
	.trap_arrives = (u64)sim_trap_arrives,
	.deliver_interrupt = (u64)deliver_interrupt,
	.vector_stubs = (u64)vector_stubs,
	.switch_stacks = (u64)switch_stacks,

	.inside = (u64)&sim_inside,
	.clock = (u64)&sim_clock,
	.now = (u64)&sim_now,
	.khz = (u64)&clock_info.khz,
	.running = (u64)&sim_running,
	.per_cpu_offset = (u64)per_cpu_offset,
	.current_thread = (u64)&current_thread,
	.cpu_node = (u64)&cpu_node,

	.cpu_number = offsetof(struct sim_cpu, number),
	.thread_name = offsetof(struct thread, name),
	.thread_name_size = THREAD_NAME_SIZE,
	.thread_function = offsetof(struct thread, function),
	.thread_user = offsetof(struct thread, user),
	.thread_code = offsetof(struct thread, code),
	.thread_mm = offsetof(struct thread, mm),
	.thread_parked = offsetof(struct thread, parked),
	.thread_exiting = offsetof(struct thread, exiting),
#ifdef CONFIG_PROFILING_POINTS
	.covered_ticks = (u64)&profile_covered_ticks,
	.point_since = offsetof(struct profile_point, since),
	.point_reset_at = offsetof(struct profile_point, reset_at),
	.point_counts = offsetof(struct profile_point, counts),
	.counts_begun = offsetof(struct profile_counts, begun),
	.counts_self = offsetof(struct profile_counts, self),
	.counts_cut = offsetof(struct profile_counts, cut),
	.counts_stale = offsetof(struct profile_counts, stale),
	.counts_ticks = offsetof(struct profile_counts, ticks),
#endif
};

void sim_do_note_phase(struct pt_regs *regs, u64 name, u64 b, u64 c, u64 d)
{
	sim_meet(regs);
	exact_note(EXACT_NOTE_PHASE, name, 0, 0, 0);
}

void sim_do_note_program(struct pt_regs *regs, u64 path, u64 functions, u64 count, u64 bias)
{
	exact_note(EXACT_NOTE_PROGRAM, path, functions, count, bias);
}

void sim_do_note_exec(struct pt_regs *regs, u64 a, u64 b, u64 c, u64 d)
{
	exact_note(EXACT_NOTE_EXEC, 0, 0, 0, 0);
}

void sim_do_note_probe(struct pt_regs *regs, u64 function, u64 point, u64 taken, u64 d)
{
	exact_note(EXACT_NOTE_PROBE, function, point, 0, 0);
	*(bool *)taken = !exact_note_data.words[0];
}
