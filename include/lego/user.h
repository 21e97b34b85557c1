/* What profilers may ask about the running programs. All of it is safe in an NMI. */
#ifndef LEGO_USER_H
#define LEGO_USER_H

#include <lib/eh_frame.h>

#ifdef CONFIG_COMP_PROCESSOR

/* An aligned word of this thread's process, if its page is in the pcache. */
bool read_user_nofault(unsigned long address, unsigned long *value);

/* By the .eh_frame of the file that this thread's process has at the address. */
bool user_unwind_rule_at(unsigned long address, struct eh_rule *rule);

/* Whether the file says of a user_code_address() that no caller is to be found. */
bool user_code_is_outermost(unsigned long address);

/* The file that a program number stands for, such as "/scan"; NULL if there is none. */
const char *user_program_path(unsigned int program);

#else

static inline bool read_user_nofault(unsigned long address, unsigned long *value)
{
	return false;
}

static inline bool user_unwind_rule_at(unsigned long address, struct eh_rule *rule)
{
	return false;
}

static inline bool user_code_is_outermost(unsigned long address)
{
	return false;
}

static inline const char *user_program_path(unsigned int program)
{
	return NULL;
}

#endif

#endif
