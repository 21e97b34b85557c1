/* Ending a run before its work is done, so that what it has measured is kept, and marked. */
#ifndef LEGO_CUT_SHORT_H
#define LEGO_CUT_SHORT_H

#include <asm/traps.h>
#include <lego/registry.h>

#define CUT_SHORT_REASON_SIZE 64

extern bool run_cut_short;

/* From here on no command starts, work under way ends early, and every table is partial. */
static inline bool is_cut_short(void)
{
	return READ_ONCE(run_cut_short);
}

/* Says so in the log, and fails the node. The first call counts. Safe in any context. */
void cut_short_mark(const char *reason);

/* Empty unless the run was cut short. */
const char *cut_short_reason(void);

/* Work that must be over before the closing reports. `end` waits for that, and lets none start. */
struct unfinished_work {
	void (*end)(void);
};

#define DEFINE_UNFINISHED_WORK(function)                                    \
	static const struct unfinished_work function##_work = { function }; \
	REGISTER(unfinished_work, function, function##_work)

/* For `end`: takes for good the mutex that the work holds. If it is held, that cuts the run short. */
struct mutex;
void cut_short_take_over(struct mutex *running, void (*hurry)(void));

/* From now on the host can cut the run short. */
void cut_short_start(void);

/* For every NMI. Returns whether it is accounted for, given whether another handler claimed it. */
bool cut_short_take_nmi(const struct pt_regs *regs, bool claimed);

#endif
