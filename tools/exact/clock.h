/* The simulated CPUs' clocks, and what the kernel's marks and notes say. */
#ifndef EXACT_CLOCK_H
#define EXACT_CLOCK_H

#include "thread.h"

void clock_init(void);
void clock_set_thread(struct thread *thread);

/* For instructions that were counted, and whose time will never pass. */
void clock_write_off(u64 debt);

/* The callbacks. Their data is a mark's kind, or a block. */
void on_mark(unsigned int vcpu, void *kind);
void on_exception(unsigned int vcpu, u32 info, u64 stack_pointer, void *block);
void on_lone_access(unsigned int vcpu, u32 info, u64 address, void *block);

#endif
