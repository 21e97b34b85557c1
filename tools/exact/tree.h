/* Where costs gather: the tree of call stacks, and the arcs from call sites to functions. */
#ifndef EXACT_TREE_H
#define EXACT_TREE_H

#include "code.h"

#define MAX_STACKS 200000

struct stack {
	u64 costs[COSTS]; /* without its callees' */
	u64 sleeps, asleep, runnable;
	u32 id;
	bool is_first; /* its function is not among its callers */
	struct stack *parent;
	struct function *function; /* NULL in a root, and in what stands for lost callers */

	/* Of a root: */
	char *thread;
	int node;
	bool is_program;
	struct stack *cut;
};

struct arc {
	struct function *callee;
	struct block *site;
	u64 calls;
	u64 costs[COSTS]; /* inclusive, of the calls that were not recursive */
};

extern struct list stacks, arcs;

/* Takes the name over. */
struct stack *stack_root(char *thread, int node, bool is_program);
struct stack *stack_callee(struct stack *caller, struct function *function);
struct arc *arc_from(struct block *site, struct function *callee);

#endif
