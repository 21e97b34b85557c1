/*
 * A profiler supplies its data and its report. The core owns on, off, reset and pause, and the wait
 * for writers. Documentation/extending.md has an example.
 *
 * A writer never locks, allocates or prints. It tests `recording`, and then writes, between
 * port_write_begin() and port_write_end() or with interrupts off.
 */
#ifndef LEGO_PROFILE_PROFILER_H
#define LEGO_PROFILE_PROFILER_H

#include <lego/files.h>
#include <lego/profile/port.h>
#include <lego/profile/probe.h>
#include <lego/report.h>

/* Every field is optional. The callbacks other than init run under profile_control_mutex. */
struct profiler {
	const char *name;
	bool on;	 /* the switch; its first value holds from boot */
	bool no_switch;	 /* a service of the profilers, which `NAME|all on|off|reset` passes over */
	bool one_node;	 /* only the processor has data, so its switches are not passed on */
	bool fixed_keys; /* its maps' keys do not move with the kernel's code */

	/* A per-CPU variable for a reset to zero; set both with PROFILER_COUNTS(). */
	void *counts;
	size_t counts_size;

	int (*init)(struct output *out);
	/* Before each `NAME on`, and before its maps are allocated. An error refuses the switch. */
	int (*enable)(struct output *out);

	/* `recording` has become true, or false. After stop, the core waits for the writers. */
	void (*start)(void);
	void (*stop)(void);
	/* It has stopped, and no writer is left. */
	void (*flush)(void);
	/* Likewise, and its maps and counts have been zeroed. It starts again afterwards. */
	void (*reset)(void);

	/* profile_paused() or profile_collecting() has changed, whether this one is on or not. */
	void (*pause_changed)(void);
	void (*collecting_changed)(void);
	/* Before the closing reports, whose own work belongs in no profile. */
	void (*wind_up)(void);
	/* Gets text written to /prof/kpoprofile while it records, in the writer's thread. False if it is of no use. */
	bool (*marker)(const char *text);

	/* The core writes these. */
	bool recording; /* on, not paused, and not being reset */
	bool resetting, stopped;
	u64 since; /* the tick at which it last started; U64_MAX while it does not record */
};

#define DEFINE_PROFILER(id, ...)                                                        \
	DECLARE_PROFILER(id);                                                           \
	struct profiler id##_profiler = { .name = #id, .since = U64_MAX, __VA_ARGS__ }; \
	REGISTER(profiler, id, id##_profiler)

/* For code that only follows the others, such as the sampler. */
#define DEFINE_PROFILE_FACILITY(id, ...) DEFINE_PROFILER(id, .no_switch = true, __VA_ARGS__)

#define PROFILER_COUNTS(variable) .counts = &(variable), .counts_size = sizeof(variable)
#define profiler_recording(id) READ_ONCE(id##_profiler.recording)

/* As DEFINE_FILE. No switch or reset happens while `function` runs. */
#define DEFINE_PROFILE_REPORT(id, path, help, function, ...)                \
	static int profile_show_##id(struct output *out, const char *below) \
	{                                                                   \
		return profile_report(out, function, below);                \
	}                                                                   \
	DEFINE_FILE(profile_##id, path, help, .show = profile_show_##id, __VA_ARGS__)

int profile_report(struct output *out, int (*show)(struct output *out, const char *below),
		   const char *below);

enum profiler_action {
	PROFILER_ON,
	PROFILER_OFF,
	PROFILER_RESET
};

/* Returns the action that the word names, or -1. */
int profiler_action_named(const char *word);

/* For verbs, which hold profile_control_mutex, and for init. NULL stands for all profilers. */
int profiler_switch(struct output *out, struct profiler *profiler, enum profiler_action action);

/* Returns once every writer that may have seen an earlier value of a flag has finished. */
void profile_quiesce(void);

/* Pauses nest. Counts and switches are kept. */
void profile_pause(void);
void profile_resume(void);
int profile_pauses(void);
#define profile_paused() (profile_pauses() > 0)

/* Between `opstart` and `opstop`. */
bool profile_collecting(void);

#endif
