/* Profile points. Include <lego/profile.h>; Documentation/points.md has the rules. */
#ifndef LEGO_PROFILE_POINT_H
#define LEGO_PROFILE_POINT_H

#include <asm/percpu.h>
#include <lego/clock.h>
#include <lego/registry.h>
#include <lego/trace.h>
#include <lib/histogram.h>

#ifdef CONFIG_PROFILING_POINTS

#define PROFILE_POINT_OFF U64_MAX

/* Per CPU. Written only by its own CPU, with single instructions. */
struct profile_counts {
	u64 cut;       /* spans that a switch or a reset fell into */
	u64 backwards; /* spans that ended before they began, on a CPU whose clock is behind */
	struct histogram ticks;
};

struct profile_point {
	/* Only spans that start at or after this tick count; PROFILE_POINT_OFF lets none in. */
	u64 since;
	const char *name;
	struct profile_counts *counts;
	bool switched_off;
	bool unlisted;
};

struct profile_span {
	u64 start; /* 0 if the point was off */
	struct profile_point *point;
	struct profile_counts *counts;
};

DECLARE_TRACE_EVENT(point);

void profile_point_record_rare(struct profile_point *point, u64 start, u64 ticks);

static __always_inline u64 profile_span_start(const struct profile_point *point)
{
	return likely(READ_ONCE(point->since) == PROFILE_POINT_OFF) ? 0 : clock_ticks();
}

static __always_inline void profile_span_end(const struct profile_span *span)
{
	struct histogram *histogram = &span->counts->ticks;
	u64 ticks;

	if (!span->start)
		return;
	ticks = clock_ticks() - span->start;
	if (unlikely(trace_enabled(point) || span->start < READ_ONCE(span->point->since) ||
		     ticks > this_cpu_read(histogram->max) ||
		     ~ticks > this_cpu_read(histogram->inverted_min))) {
		profile_point_record_rare(span->point, span->start, ticks);
		return;
	}
	this_cpu_add(histogram->total, ticks);
	this_cpu_inc(histogram->buckets[histogram_bucket(ticks)]);
}

#define DEFINE_PROFILE_POINT_DATA(id, is_unlisted)                                         \
	static DEFINE_PER_CPU(struct profile_counts, profile_counts_##id);                 \
	static struct profile_point profile_point_##id = { .name = #id,                    \
							   .counts = &profile_counts_##id, \
							   .unlisted = is_unlisted }

/* A point that no report, control or trace knows of. */
#define DEFINE_UNLISTED_PROFILE_POINT(id) DEFINE_PROFILE_POINT_DATA(id, true)

#define PROFILE_SPAN(id, start) \
	((struct profile_span){ start, &profile_point_##id, &profile_counts_##id })

#define DEFINE_PROFILE_POINT(id)              \
	DEFINE_PROFILE_POINT_DATA(id, false); \
	REGISTER(profile_point, id, profile_point_##id);

/* Times the rest of the block, for a point that is defined already. */
#define PROFILE_SCOPE(id)                                                                          \
	const struct profile_span profile_span_##id __attribute__((__cleanup__(profile_span_end))) \
	__maybe_unused = PROFILE_SPAN(id, profile_point_now(id))

/* For a span that starts in one function and ends in another. */
#define profile_point_now(id) profile_span_start(&profile_point_##id)
#define profile_point_since(id, start) profile_span_end(&PROFILE_SPAN(id, start))

void print_profile_points(void);

#else

#define DEFINE_PROFILE_POINT(id) _Static_assert(1, #id);
#define PROFILE_SCOPE(id) _Static_assert(1, #id)
#define profile_point_now(id) 0ULL
#define profile_point_since(id, start) ((void)(start))

static inline void print_profile_points(void)
{
}

#endif

#define PROFILE_POINT(id)        \
	DEFINE_PROFILE_POINT(id) \
	PROFILE_SCOPE(id)

#define PROFILE_POINT_TIME(id) u64 profile_start_##id __maybe_unused = 0;
#define profile_point_start(id) ((void)(profile_start_##id = profile_point_now(id)))
#define profile_point_leave(id)                              \
	do {                                                 \
		profile_point_since(id, profile_start_##id); \
		profile_start_##id = 0;                      \
	} while (0)
#define PROFILE_START(id) profile_point_start(id)
#define PROFILE_LEAVE(id) profile_point_leave(id)

#endif
