/* What this configuration lacks. scripts/kbuild/left_out.py makes the list from the source. */
#ifndef LEGO_LEFT_OUT_H
#define LEGO_LEFT_OUT_H

#include <lego/output.h>

/* Each row is a kind as given to REGISTER, a name and its options. A row of NULLs ends them. */
extern const char *const build_left_out[][3];

/*
 * If another configuration has an entry of this kind and name, prints an error that names the
 * options and returns -1. Else returns 0. A listed name that ends in '/' covers all below it.
 */
int fail_if_left_out(struct output *out, const char *kind, const char *name);

#endif
