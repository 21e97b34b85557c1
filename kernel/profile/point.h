/* What the files of the profile points share. */
#ifndef KERNEL_PROFILE_POINT_H
#define KERNEL_PROFILE_POINT_H

#include <lego/profile.h>

extern bool profile_points_saw_benchmark;

/* The first of that name, or NULL. */
struct profile_point *profile_point_named(const char *name);
bool profile_point_is_on(const struct profile_point *point);

/* Adds the counts of every point with this name, on these CPUs, to a zeroed sum. */
void profile_point_sum(const char *name, cpuset_t cpus, struct profile_counts *sum);

/* What an empty span costs its caller, and what it records, in ticks; measured now. */
void profile_point_cost(u64 *outside, u64 *inside);

#endif
