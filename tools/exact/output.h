/* The file processor.exact. Documentation/exact.md has its format. */
#ifndef EXACT_OUTPUT_H
#define EXACT_OUTPUT_H

#include <lib/types.h>

extern u32 nr_phases;

/* Without this, nothing is written. */
void output_open(const char *path, const char *unit, bool only_totals);

/* Both write out what has been counted, and zero it. The name may be NULL. */
void output_begin_phase(const char *name);
void output_finish(u64 clock);

#endif
