/* How a profiler joins in: its verbs in /prof/kpctl, and its place among the facilities. */
#ifndef LEGO_KPCTL_H
#define LEGO_KPCTL_H

#include <lego/command.h>

/* Held around each verb, and around a facility's callbacks other than init. */
extern struct mutex profile_control_mutex;

#define DEFINE_KPCTL_VERB(name, function, min_arguments, max_arguments, usage, help) \
	DEFINE_COMMAND_OF(profile_verb, name, function, min_arguments, max_arguments, usage, help)

#define MARKER_MAX 240

/* All are optional. */
struct profile_facility {
	int (*init)(struct output *out);

	/* Called when profile_paused() has changed. A paused facility records nothing. */
	void (*pause_changed)(void);

	/* Called by `opstart` and `opstop`, when profile_collecting() has changed. */
	void (*collecting_changed)(void);

	/* Gets text written to /prof/kpoprofile while collecting, in the writer's thread. */
	void (*marker)(const char *text);
};

#define DEFINE_PROFILE_FACILITY(name, ...)                                                \
	static const struct profile_facility profile_##name##_facility = { __VA_ARGS__ }; \
	REGISTER(profile_facility, name, profile_##name##_facility)

bool profile_paused(void);
bool profile_collecting(void);

/* Pauses nest. Counts and switches are kept. */
void profile_pause(void);
void profile_resume(void);

/* Runs a verb, as a write to /prof/kpctl does. */
int profile_control(struct output *out, int argc, const char **argv);

#endif
