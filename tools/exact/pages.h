/* --record-pages: every reference to a page of the pcache, what a miss costs, and who causes it. */
#ifndef EXACT_PAGES_H
#define EXACT_PAGES_H

#include <stdio.h>

#include <lib/exact_abi.h>
#include <lib/page_stream.h>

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
void pages_note_thread(void);
void pages_put_kind(enum page_record kind);
void pages_put_number(u64 number);
void pages_put_record(enum page_record kind, u64 number);
void pages_set_owner(u64 space, u64 address, u32 object);
struct space *space_at(u64 address);
qemu_mem_cb_t on_user_access, on_shown;
qemu_exec_cb_t on_user_code;

/* turns.c. These are of the running thread. */
/* Call it before the thread begins or ends a wait. */
void turn_count_work(void);
/* Returns whether a turn has ended for its length. */
bool turn_note_reference(void);
/* Before any record that has its place among the thread's references. */
void turn_end(void);
void turn_resume(void);
void turn_leave_cpu(bool sleeps, bool exits);
void turn_wake(u64 address);
void turn_lock_space(long mark);
void turns_note_new_thread(struct thread *thread);
/* Gives the ticks from the first reference to the last. */
u64 turns_finish(void);

/* sync.c */
qemu_mem_cb_t on_atomic;
void sync_note_pause(void);
/* Records the end of the running thread's spin, if that has come. */
void sync_check_spin(void);

/* misses.c */
void miss_begin(const struct exact_miss *miss);
void miss_note_fill(bool is_remote);
void miss_end(void);
void miss_begin_exception(bool is_page_fault);
void miss_end_fault(void);
void miss_note_request(void);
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
