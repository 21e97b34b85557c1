#include <stdlib.h>
#include <string.h>

#include "tree.h"

struct list stacks, arcs;

static struct list roots;
static struct table callees, known_arcs;

static struct stack *new_stack(struct stack *parent, struct function *function, bool is_first)
{
	struct stack *stack = allocate(sizeof(*stack));

	*stack = (struct stack){
		.id = stacks.count + 1, .is_first = is_first, .parent = parent, .function = function
	};
	list_add(&stacks, stack);
	return stack;
}

struct stack *stack_root(char *thread, int node, bool is_program)
{
	struct stack *root;

	list_for_each(root, roots) {
		if (root->node == node && root->is_program == is_program &&
		    !strcmp(root->thread, thread)) {
			free(thread);
			return root;
		}
	}
	root = new_stack(NULL, NULL, false);
	root->thread = thread;
	root->node = node;
	root->is_program = is_program;
	list_add(&roots, root);
	return root;
}

/* Once the tree is full, a new stack keeps its thread and its innermost function. */
static struct stack *cut_stack(struct stack *root, struct function *function)
{
	struct stack **slot;

	while (root->parent)
		root = root->parent;
	root->cut = root->cut ?: new_stack(root, NULL, false);
	slot = (struct stack **)table_slot(&callees, root->cut->id, function->id);
	return *slot = *slot ?: new_stack(root->cut, function, true);
}

/*
 * Recursion goes back to the function's earlier place, unless a function would drop off the stack
 * that way. So the tree does not grow with the depth, and holds every caller all the same.
 */
static struct stack *find_or_make(struct stack *caller, struct function *function)
{
	bool may_go_back = true;
	struct stack *at;

	for (at = caller; at && at->function != function; at = at->parent)
		may_go_back &= !at->is_first;
	if (at && may_go_back)
		return at;
	if (stacks.count >= MAX_STACKS)
		return cut_stack(caller, function);
	return new_stack(caller, function, !at);
}

struct stack *stack_callee(struct stack *caller, struct function *function)
{
	struct stack *callee = table_get(&callees, caller->id, function->id);

	if (callee)
		return callee;
	callee = find_or_make(caller, function);
	if (stacks.count < MAX_STACKS || callees.count < 4 * MAX_STACKS)
		*table_slot(&callees, caller->id, function->id) = callee;
	return callee;
}

struct arc *arc_from(struct block *site, struct function *callee)
{
	struct arc **slot = (struct arc **)table_slot(&known_arcs, callee->id, site->id);

	if (!*slot) {
		*slot = allocate(sizeof(**slot));
		**slot = (struct arc){ .callee = callee, .site = site };
		list_add(&arcs, *slot);
	}
	return *slot;
}
