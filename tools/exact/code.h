/* What runs: the kernel and the programs, their functions, and QEMU's blocks of instructions. */
#ifndef EXACT_CODE_H
#define EXACT_CODE_H

#include "support.h"

/* The first four are ticks, and add up to the clock. The rest are counts. */
enum cost {
	WORK,
	MACHINE,
	WAIT,
	LINK,
	IPIS,
	RPCS,
	BYTES,
	FAULTS,
	COSTS
};

struct function {
	u32 id;	      /* from 1, once it has been translated */
	bool is_stub; /* it only jumps on, and then leaves the stack */
	u64 start, size;
	char *name;
	struct object *object;
	struct function *whole; /* itself, unless it is another's cold part */
	struct calls *calls;
	u64 point; /* the guest's, if it is probed */
};

struct object {
	u32 id;
	char *path;
	u64 bias;
	struct function *functions, unnamed;
	size_t nr_functions;
};

enum ending {
	END_PLAIN, /* by a direct jump, or by none */
	END_INDIRECT_JUMP,
	END_CALL,
	END_RETURN,
	END_SWITCH, /* a return to another thread */
	END_SYSCALL,
	END_IRET,
	END_RDTSC,
};

struct block {
	struct function *function;
	struct function *next; /* the same; NULL if what follows needs a closer look */
	u64 count;
	u32 length; /* the instructions that take time: all, but for a call to the simulator */
	u8 ending;
	bool spins;
	u64 address, end;

	/* The last call from here: */
	struct arc *arc;
	struct stack *caller, *callee;

	u32 id, nr_instructions;
	u32 shortest_turn;
	u64 waiting_count; /* part of `count` */
	u64 costs[COSTS];  /* of the last instruction, beyond its running */
	u8 sizes[];
};

extern struct list objects, functions, blocks;

/* Stands in where no block has just run. */
extern struct block no_block;

void code_init(void);
void code_load_program(u64 path, u64 symbols, u64 count, u64 bias);

static inline bool in_kernel(u64 address)
{
	return (s64)address < 0;
}

/* As the kernel's user_code_address(), for the thread on that CPU. Blocks and functions have these. */
u64 code_address(u64 address, int cpu);
u64 code_first_address(int cpu);
u64 plain_address(u64 address);

struct function *function_at(u64 address);

/* Equal blocks are one, however often QEMU translates them. */
struct block *block_at(u64 address, const u8 *sizes, u32 count, u32 length, enum ending ending,
		       bool spins);

/* A block of just that instruction, which it does not run. */
struct block *block_of_instruction(u64 address);

/* The block's instructions before the address. */
struct block *block_before(const struct block *block, u64 address);

#endif
