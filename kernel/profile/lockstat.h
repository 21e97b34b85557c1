/* Lock statistics: lockstat.c records them, and lockstat_report.c prints them. */
#ifndef KERNEL_PROFILE_LOCKSTAT_H
#define KERNEL_PROFILE_LOCKSTAT_H

#include <lego/mutex.h>
#include <lego/profile/map.h>
#include <lego/sched.h>

#define LOCKSTAT_FRAMES 12
#define LOCKSTAT_NESTING 32

enum lockstat_mode {
	LOCKSTAT_OFF,
	LOCKSTAT_FULL,
	LOCKSTAT_CONTENTION
};

/* One backtrace and type of lock. Its count is of the acquisitions, `tries` and `visits`. */
struct lockstat_row {
	struct map_row head;
	unsigned long lock;	   /* the first that it took */
	unsigned long other_locks; /* not 0 if it took others too */
	struct profile_stat hold, wait, spins;
	struct profile_stat blocking; /* how long others waited, for each hold where any did */
	u64 tries, sleeps, rpc_holds;
	u64 visits; /* releases of a mutex, which may have been taken on another CPU */
	u64 first_seen;
	enum lock_type type;
	bool cut;		     /* the backtrace goes on beyond its frames */
	s32 frames[LOCKSTAT_FRAMES]; /* sign-extended; innermost first, then zeros */
};

/* The waits for one lock, or of one thread. */
struct waiter_row {
	struct map_row head;
	struct profile_stat wait;
	unsigned long id; /* the lock, or the thread's number; 0 for interrupt handlers */
	enum lock_type type;
	char thread_name[THREAD_NAME_SIZE];
};

/* Interrupt handlers have their own backtraces, so that recording can leave interrupts on. */
enum lockstat_map {
	IN_THREADS,
	IN_HANDLERS,
	BY_LOCK,
	BY_THREAD,
	NR_LOCKSTAT_MAPS
};

extern struct profile_map *const lockstat_maps[NR_LOCKSTAT_MAPS];
extern unsigned int lockstat_modes_used; /* a bit for each, since the last reset */
DECLARE_PER_CPU(u64, lockstat_untimed);

void lockstat_merge_rows(void *into, const void *from);

/* Makes a copy agree with itself, if its CPU was adding a value meanwhile. */
void lockstat_reconcile(struct profile_stat *stat);

#endif
