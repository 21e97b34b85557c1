/* What profilers may ask about the running program. */
#ifndef LEGO_USER_H
#define LEGO_USER_H

#include <lib/types.h>

#ifdef CONFIG_COMP_PROCESSOR

/* An aligned word of this thread's program, if its page is in the pcache. Safe in an NMI. */
bool read_user_nofault(unsigned long address, unsigned long *value);

/* The file that a program number stands for, such as "/scan"; NULL if there is none. */
const char *user_program_path(unsigned int program);

#else

static inline bool read_user_nofault(unsigned long address, unsigned long *value)
{
	return false;
}

static inline const char *user_program_path(unsigned int program)
{
	return NULL;
}

#endif

#endif
