/* A set of up to 128 CPUs, for code that is not in a hurry. */
#ifndef LIB_CPUSET_H
#define LIB_CPUSET_H

typedef unsigned __int128 cpuset_t;

static inline cpuset_t cpuset_of(int cpu)
{
	return (cpuset_t)1 << cpu;
}

static inline cpuset_t cpuset_below(int cpu)
{
	return cpu ? ~(cpuset_t)0 >> (128 - cpu) : 0;
}

#endif
