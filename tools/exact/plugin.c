/*
 * The QEMU plugin: its arguments, and the callbacks that each translated block gets.
 *
 *	-plugin lego-exact.so,layout=ADDRESS,ram=BYTES[,unit=ns|instructions,out=FILE[,totals=on]]
 *		[,pages=FILE,variables=FILE]
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "guest.h"
#include "output.h"
#include "pages.h"

#define IMAGE_HALF 0xffffffff80000000ULL
#define MAX_BLOCK 512 /* instructions, in QEMU */
#define LONGEST_INSTRUCTION 15
#define LOCK_PREFIX 0xf0
#define EXCEPTION_STUBS_SIZE (32 * STUB_SIZE)

struct instruction {
	u64 address, target; /* of a direct call */
	u8 size, ending;
	bool is_pause, is_move, is_atomic, exchanges;
};

int qemu_plugin_version;

static int interface_version;
static u64 layout_address, ram_size;
static struct table marks;

/* QEMU 9 refuses version 1, and QEMU 7 all later ones. It looks only after loading us. */
static __attribute__((__constructor__)) void choose_version(void)
{
	qemu_plugin_version = dlsym(RTLD_DEFAULT, "qemu_plugin_scoreboard_new") ? 2 : 1;
}

static bool is_prefix(u8 byte)
{
	return (byte & 0xf0) == 0x40 ||
	       (byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", byte));
}

static enum ending ending_of(const u8 *opcode)
{
	int operation = opcode[1] >> 3 & 7;

	switch (opcode[0]) {
	case 0xe8:
		return END_CALL;
	case 0xc2:
	case 0xc3:
		return END_RETURN;
	case 0xcf:
		return END_IRET;
	case 0xff:
		return operation == 2 ? END_CALL : operation == 4 ? END_INDIRECT_JUMP : END_PLAIN;
	case 0x0f:
		if (opcode[1] == 0x31 || (opcode[1] == 0x01 && opcode[2] == 0xf9))
			return END_RDTSC;
		return opcode[1] == 0x05 ? END_SYSCALL : END_PLAIN;
	}
	return END_PLAIN;
}

static struct instruction decode(const struct qemu_plugin_insn *insn)
{
	struct instruction found = { qemu_plugin_insn_vaddr(insn),
				     .size = min(qemu_plugin_insn_size(insn),
						 (size_t)LONGEST_INSTRUCTION) };
	u8 bytes[2 * LONGEST_INSTRUCTION] = { 0 }, *opcode = bytes;
	const void *data = qemu_plugin_insn_data(insn, bytes, found.size);
	s32 distance;

	if (interface_version < QEMU_PLUGIN_VERSION_THAT_COPIES)
		memcpy(bytes, data, found.size);
	while (is_prefix(*opcode))
		opcode++;
	found.ending = ending_of(opcode);
	found.is_pause = bytes[0] == 0xf3 && bytes[1] == 0x90;
	found.is_move = (*opcode & 0xfc) == 0x88 || (*opcode & 0xfe) == 0xc6 ||
			(*opcode == 0x0f && (opcode[1] & 0xf6) == 0xb6);
	found.exchanges = *opcode == 0x87 || (*opcode == 0x0f && opcode[1] == 0xb1);
	found.is_atomic = *opcode == 0x87 || memchr(bytes, LOCK_PREFIX, opcode - bytes);
	memcpy(&distance, opcode + 1, sizeof(distance));
	if (*opcode == 0xe8)
		found.target = found.address + found.size + distance;
	return found;
}

static void find_kernel(const struct qemu_plugin_insn *insn)
{
	guest_init(qemu_plugin_insn_haddr(insn), qemu_plugin_insn_vaddr(insn), layout_address,
		   ram_size);
	for (u64 at = layout.marks; at < layout.marks_end; at += sizeof(struct exact_mark)) {
		struct exact_mark mark = guest(struct exact_mark, at);

		*table_slot(&marks, mark.address, 0) = (void *)mark.kind;
	}
	code_init();
	clock_init();
}

static bool is_gate(u64 address)
{
	return address >= layout.gates && address < layout.gates_end;
}

/* Returns whether it is a turn of a spin. */
static bool watch_mark(struct qemu_plugin_insn *insn, const struct instruction *instruction)
{
	void *kind = table_get(&marks, instruction->address, 0);

	if ((long)kind >= EXACT_FIRST_SHOWN && records_pages)
		qemu_plugin_register_vcpu_mem_cb(insn, on_shown, QEMU_PLUGIN_CB_NO_REGS,
						 QEMU_PLUGIN_MEM_RW, kind);
	if (instruction->is_atomic && records_pages && !in_kernel(instruction->address))
		qemu_plugin_register_vcpu_mem_cb(insn, on_atomic, QEMU_PLUGIN_CB_NO_REGS,
						 QEMU_PLUGIN_MEM_RW,
						 (void *)instruction->exchanges);
	if (kind && (long)kind < EXACT_SPIN)
		qemu_plugin_register_vcpu_insn_exec_cb(insn, on_mark, QEMU_PLUGIN_CB_NO_REGS, kind);
	return (long)kind == EXACT_SPIN || instruction->is_pause;
}

/* A program's accesses, those of the kernel's one routine that makes them on its behalf, and its code. */
static void watch_pages(struct qemu_plugin_tb *tb, u32 from, u32 to, const struct block *block)
{
	u64 start = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(tb, from)),
	    last = start + block->end - block->address - 1;

	if (in_kernel(start) && strcmp(block->function->name, "copy_may_fault"))
		return;
	for (u32 i = from; i < to; i++)
		qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(tb, i), on_user_access,
						 QEMU_PLUGIN_CB_NO_REGS, QEMU_PLUGIN_MEM_RW, NULL);
	if (in_kernel(start) || from)
		return;
	qemu_plugin_register_vcpu_tb_exec_cb(tb, on_user_code, QEMU_PLUGIN_CB_NO_REGS,
					     (void *)start);
	if ((start ^ last) >= PAGE_SIZE)
		qemu_plugin_register_vcpu_tb_exec_cb(tb, on_user_code, QEMU_PLUGIN_CB_NO_REGS,
						     (void *)last);
	objects_watch(tb, block);
}

/* Makes one block of the instructions, and has it counted when the first of them starts. */
static void watch_instructions(struct qemu_plugin_tb *tb, u32 from, u32 to)
{
	struct qemu_plugin_insn *first = qemu_plugin_tb_get_insn(tb, from);
	u64 address = code_address(qemu_plugin_insn_vaddr(first), now.cpu),
	    in_stubs = address - layout.vector_stubs;
	u64 function = function_at(address)->start;
	struct instruction last = { 0 };
	struct block *block;
	bool spins = false;
	u8 sizes[MAX_BLOCK];

	for (u32 i = from; i < to; i++) {
		struct qemu_plugin_insn *insn = qemu_plugin_tb_get_insn(tb, i);

		last = decode(insn);
		sizes[i] = last.size;
		spins |= watch_mark(insn, &last);
	}
	/* Both run before the kernel can say that its clock stands still. */
	if (is_gate(address) || function == layout.trap_arrives)
		return;
	if (is_gate(last.target))
		last.ending = END_PLAIN;
	if (last.ending == END_RETURN && function == layout.switch_stacks)
		last.ending = END_SWITCH;
	block = block_at(address, sizes + from, to - from, to - from - is_gate(last.target),
			 last.ending, spins);

	if (in_stubs < EXCEPTION_STUBS_SIZE && in_stubs % STUB_SIZE == 0)
		qemu_plugin_register_vcpu_mem_cb(first, on_exception, QEMU_PLUGIN_CB_NO_REGS,
						 QEMU_PLUGIN_MEM_RW, block);
	else if (from)
		qemu_plugin_register_vcpu_insn_exec_cb(first, on_block, QEMU_PLUGIN_CB_NO_REGS,
						       block);
	else
		qemu_plugin_register_vcpu_tb_exec_cb(tb, on_block, QEMU_PLUGIN_CB_NO_REGS, block);
	if (records_pages)
		watch_pages(tb, from, to, block);
	/* No other instruction: after one that calls a helper, QEMU 7.2 goes on calling back. */
	if (qemu_plugin_tb_n_insns(tb) == 1 && last.is_move && in_kernel(address))
		qemu_plugin_register_vcpu_mem_cb(first, on_lone_access, QEMU_PLUGIN_CB_NO_REGS,
						 QEMU_PLUGIN_MEM_RW, block);
}

static void on_translation(u64 id, struct qemu_plugin_tb *tb)
{
	u32 count = min(qemu_plugin_tb_n_insns(tb), (size_t)MAX_BLOCK);
	struct qemu_plugin_insn *first = qemu_plugin_tb_get_insn(tb, 0);
	u64 last = qemu_plugin_insn_vaddr(qemu_plugin_tb_get_insn(tb, count - 1));
	/* QEMU may list a last instruction that it has dropped, because it crosses a page. */
	bool in_doubt = count > 1 && (last ^ (last + LONGEST_INSTRUCTION)) >= PAGE_SIZE;

	if (!layout.version && qemu_plugin_insn_vaddr(first) < IMAGE_HALF)
		return;
	if (!layout.version)
		find_kernel(first);
	watch_instructions(tb, 0, count - in_doubt);
	if (in_doubt)
		watch_instructions(tb, count - 1, count);
}

static const char *argument(int argc, char **argv, const char *name)
{
	for (int i = 0; i < argc; i++)
		if (!strncmp(argv[i], name, strlen(name)))
			return argv[i] + strlen(name);
	return NULL;
}

int qemu_plugin_install(u64 id, const struct qemu_info *info, int argc, char **argv)
{
	const char *out = argument(argc, argv, "out=");

	interface_version = info->version;
	layout_address = strtoull(argument(argc, argv, "layout=") ?: "", NULL, 0);
	ram_size = strtoull(argument(argc, argv, "ram=") ?: "", NULL, 0);
	if (out)
		output_open(out, argument(argc, argv, "unit=") ?: "instructions",
			    argument(argc, argv, "totals="));
	if (argument(argc, argv, "pages=")) {
		pages_open(argument(argc, argv, "pages="));
		objects_read_variables(argument(argc, argv, "variables=") ?: "");
	}
	if (layout_address && ram_size)
		qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
	return 0;
}
