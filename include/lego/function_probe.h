/* Times kernel functions that have no probe in their source; see Documentation/exact.md. */
#ifndef LEGO_FUNCTION_PROBE_H
#define LEGO_FUNCTION_PROBE_H

#include <lego/output.h>

#ifdef CONFIG_PROFILING_FUNCTIONS

/* Patches code, so no other CPU may run yet. */
int function_probes_init(struct output *out);

#else

static inline int function_probes_init(struct output *out)
{
	return 0;
}

#endif

#endif
