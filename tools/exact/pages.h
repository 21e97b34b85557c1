/* --record-pages: every reference to a page of the pcache, what a miss costs, and who causes it. */
#ifndef EXACT_PAGES_H
#define EXACT_PAGES_H

#include <stdio.h>

#include <lib/exact_abi.h>

#include "qemu_plugin.h"
#include "thread.h"

struct space {
	struct list pages;
	struct table by_address;
	void *allocations; /* a tree */
};

/* pages.c */
extern bool records_pages;
extern bool counts_misses; /* as the kernel's own tables do */
void pages_open(const char *path);
void pages_finish(void);
/* The guest may have changed a page table, or its CPU or thread. */
void pages_note_thread(struct thread *thread);
void pages_set_owner(u64 space, u64 address, u32 object);
struct space *space_at(u64 address);
qemu_mem_cb_t on_user_access, on_shown;
qemu_exec_cb_t on_user_code;

/* misses.c */
void miss_begin(const struct exact_miss *miss);
void miss_note_fill(bool is_remote);
void miss_end(void);
void miss_end_fault(void);
void miss_note_request(void);
/* Of all misses that have ended since the last call. */
u64 misses_take_ticks(void);
void misses_reset(void);
void misses_write(FILE *file);

/* objects.c */
void objects_read_variables(const char *path);
void objects_watch(struct qemu_plugin_tb *tb, const struct block *block);
void objects_check_return(const u64 *registers);
void objects_inherit(struct space *child, const struct space *parent);
void objects_forget(struct space *space);
/* Counts the miss, and returns the object's number. */
u32 object_missed(const struct exact_miss *miss);
void objects_reset(void);
/* Takes over the name. */
void objects_begin_phase(char *name);
void objects_write(FILE *file);

/*
 * QEMU 7.2 has no call for a guest's registers. But on an x86-64 host its translated code keeps their
 * address in %rbp, and has stored them all when a block begins. For use in a block's callback itself.
 */
#ifdef __x86_64__
#define guest_registers() (*(const u64 **)__builtin_frame_address(0))
#else
#define guest_registers() NULL
#endif

#endif
