/* The verbs of /prof/kpctl. `NAME|all on|off|reset` needs none: the core serves it. */
#ifndef LEGO_KPCTL_H
#define LEGO_KPCTL_H

#include <lego/profile/profiler.h>

/* Held around each verb and each report. */
extern struct mutex profile_control_mutex;

#define DEFINE_KPCTL_VERB(name, function, min_arguments, max_arguments, usage, help) \
	DEFINE_COMMAND_OF(profile_verb, name, function, min_arguments, max_arguments, usage, help)

/* One word for `PROFILER on`, off or reset. It defines the function NAME_verb. */
#define DEFINE_SWITCH_VERB(name, profiler, action, help)                        \
	static int name##_verb(struct output *out, int argc, const char **argv) \
	{                                                                       \
		return profiler_switch(out, &profiler##_profiler, action);      \
	}                                                                       \
	DEFINE_KPCTL_VERB(name, name##_verb, 0, 0, "", help)

#define MARKER_MAX 240

/* Runs a verb on this node. */
int profile_control(struct output *out, int argc, const char **argv);

/* Has the other nodes of a cluster run `local WORD [WORD]`; the second may be "". */
struct profile_peers {
	int (*tell)(struct output *out, const char *first, const char *second);
};

#define DEFINE_PROFILE_PEERS(name, function)                   \
	static const struct profile_peers name = { function }; \
	REGISTER(profile_peers, name, name)

#endif
