/* Walks a program's stack, by its .eh_frame or else its frame pointers, trusting nothing that it reads. */
#ifndef LIB_USER_STACK_H
#define LIB_USER_STACK_H

#include <lib/eh_frame.h>
#include <lib/format.h>

struct code_place {
	unsigned long ip, sp, bp;
};

struct user_memory {
	/* An aligned word; false if it is not at hand. */
	bool (*read)(unsigned long address, unsigned long *value);

	/* The function around an address; false if there is none, or the program is stripped. */
	bool (*function_at)(unsigned long address, struct symbol *function);

	/* Optional. False if no file has a rule for the address. */
	bool (*rule_at)(unsigned long address, struct eh_rule *rule);
};

/* Stores place.ip, then the return addresses, and returns how many. The capacity is at least 1. */
int user_stack_walk(const struct user_memory *memory, struct code_place place,
		    unsigned long *frames, int capacity);

/* Whether a call instruction stands before this address, as far as can be told. */
bool user_is_return_address(const struct user_memory *memory, unsigned long address);

#endif
