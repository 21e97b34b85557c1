/*
 * A probe is a place in the code that hands up to three values to the profilers attached to it.
 * While none of them records it is a flag test, and the values are not evaluated.
 *
 *	PROBE(kmalloc, size);				where it fires
 *	ATTACH_PROBE(sizes, kmalloc, count_size);	in the profiler
 *
 * A handler runs in the probe's own context, with nothing turned off.
 */
#ifndef LEGO_PROFILE_PROBE_H
#define LEGO_PROFILE_PROBE_H

#include <lego/output.h>
#include <lego/registry.h>

struct probe;
struct profiler;

#define DECLARE_PROFILER(id) extern struct profiler id##_profiler

typedef void probe_handler_t(struct probe *probe, u64 first, u64 second, u64 third);

struct probe {
	probe_handler_t *call; /* the one handler, one that calls several, or NULL */
	u32 listeners;	       /* a bit for each that records, by its place in the registry */
	const char *name;
};

struct probe_listener {
	const char *probe; /* its name */
	struct profiler *profiler;
	probe_handler_t *handler;
};

#define ATTACH_PROBE(owner, name, function)                                                        \
	DECLARE_PROFILER(owner);                                                                   \
	static const struct probe_listener owner##_##name##_listener = { #name, &owner##_profiler, \
									 function };               \
	REGISTER(probe_listener, owner##_##name, owner##_##name##_listener)

/* The core calls both. */
int probes_check(struct output *out);
void probes_update(void);

#ifdef CONFIG_PROFILING

#define probe_call(id, first, second, third, ...)                                       \
	do {                                                                            \
		probe_handler_t *call__ = READ_ONCE(probe_##id.call);                   \
                                                                                        \
		if (unlikely(call__))                                                   \
			call__(&probe_##id, (u64)(first), (u64)(second), (u64)(third)); \
	} while (0)

#define PROBE(id, ...)                                            \
	do {                                                      \
		static struct probe probe_##id = { .name = #id }; \
		REGISTER(probe, id, probe_##id);                  \
		probe_fire(id, __VA_ARGS__);                      \
	} while (0)

#else

#define probe_call(id, first, second, third, ...) \
	((void)(0 && ((void)(first), (void)(second), (void)(third), 0)))
#define PROBE(id, ...) probe_fire(id, __VA_ARGS__)

#endif

#define probe_fire(id, ...) probe_call(id, __VA_ARGS__, 0, 0, 0)

#endif
