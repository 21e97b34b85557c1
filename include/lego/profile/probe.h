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
	u8 id;		       /* the tracer's number for it */
	const char *name;
	const char *fields, *help; /* as for a trace event; NULL if it is not one */
};

struct probe_listener {
	const char *probe; /* its name; or NULL, and `wants` chooses */
	bool (*wants)(const struct probe *probe);
	struct profiler *profiler;
	probe_handler_t *handler;
};

#define DEFINE_PROBE_LISTENER(owner, id, ...)                                                     \
	DECLARE_PROFILER(owner);                                                                  \
	static const struct probe_listener owner##_##id##_listener = { .profiler =                \
									       &owner##_profiler, \
								       __VA_ARGS__ };             \
	REGISTER(probe_listener, owner##_##id, owner##_##id##_listener)

#define ATTACH_PROBE(owner, name, function) \
	DEFINE_PROBE_LISTENER(owner, name, .probe = #name, .handler = function)

/* The core calls both. Call probes_update too, from a verb, when a `wants` changes its mind. */
int probes_check(struct output *out);
void probes_update(void);

#ifdef CONFIG_PROFILING

/* For a probe that fires in several places. */
#define DECLARE_PROBE(id) extern struct probe probe_##id
#define DEFINE_PROBE(id, ...)                                   \
	DECLARE_PROBE(id);                                      \
	struct probe probe_##id = { .name = #id, __VA_ARGS__ }; \
	REGISTER(probe, id, probe_##id)

#define probe_enabled(id) unlikely(READ_ONCE(probe_##id.call))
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

#define DECLARE_PROBE(id) _Static_assert(1, #id)
#define DEFINE_PROBE(id, ...) _Static_assert(1, #id)
#define probe_enabled(id) false
#define probe_call(id, first, second, third, ...) \
	((void)(0 && ((void)(first), (void)(second), (void)(third), 0)))
#define PROBE(id, ...) probe_fire(id, __VA_ARGS__)

#endif

#define probe_fire(id, ...) probe_call(id, __VA_ARGS__, 0, 0, 0)

#endif
