/* The verbs of /prof/kpctl. `NAME|all on|off|reset` needs none: the core serves it. */
#ifndef LEGO_KPCTL_H
#define LEGO_KPCTL_H

#include <lego/profile/profiler.h>

/* Held around each verb and each report. */
extern struct mutex profile_control_mutex;

#define DEFINE_KPCTL_VERB(name, function, min_arguments, max_arguments, usage, help) \
	DEFINE_COMMAND_OF(profile_verb, name, function, min_arguments, max_arguments, usage, help)

#define MARKER_MAX 240

/* Runs a verb on this node. */
int profile_control(struct output *out, int argc, const char **argv);

#endif
