/* Profile points. Include <lego/profile.h>; Documentation/points.md has the rules. */
#ifndef LEGO_PROFILE_POINT_H
#define LEGO_PROFILE_POINT_H

#include <lego/profile/map.h>
#include <lego/trace.h>
#include <lib/histogram.h>

/* A moment in a task's life, at which spans start or end. */
struct profile_mark {
	u64 ticks;   /* 0 if the points were off */
	u64 covered; /* the task's time in finished spans so far, each tick counted once */
};

#ifdef CONFIG_PROFILING_POINTS

#define PROFILE_POINT_OFF U64_MAX
#ifndef PROFILE_POINT_KEYS
#define PROFILE_POINT_KEYS 128 /* rows of a keyed point on each CPU */
#endif

/* Per CPU. Written only by its own CPU, with single instructions. */
struct profile_counts {
	u64 low, limit; /* a span outside these is a new minimum or maximum */
	u64 begun, self;
	u64 cut;       /* spans that a switch or a reset fell into */
	u64 stale;     /* those of them that began before the reset */
	u64 backwards; /* spans that ended before they began, on a CPU whose clock is behind */
	struct histogram ticks;
};

struct profile_key_row {
	struct stat_row times;
	u64 self;
};

struct profile_point {
	/* Only spans that start at or after this tick count; PROFILE_POINT_OFF lets none in. */
	u64 since, reset_at;
	const char *name, *file;
	struct profile_counts *counts;
	struct profile_map *keys;
	const char *(*key_name)(u64 key); /* may give NULL, for the number */
	int line;
	bool switched_off;
	bool unlisted;
};

/* One that waits for a function to probe has no name. */
#define for_each_profile_point(point)             \
	for_each_registered(profile_point, point) \
		if (!(point)->name) {             \
		} else

struct profile_span {
	struct profile_mark start;
	struct profile_point *point;
	struct profile_counts *counts;
	u64 key;
};

DECLARE_TRACE_EVENT(point);
extern bool profile_points_open; /* at least one is */

void profile_key_row_merge(void *into, const void *from);
void profile_point_record_rare(struct profile_point *point, u64 start, u64 ticks, u64 self);
void profile_point_record_key(struct profile_point *point, u64 start, u64 ticks, u64 self, u64 key);

/* An interrupt's spans are nested in ours only if they lie wholly between our clock reads. */
static __always_inline struct profile_mark profile_mark_read(void)
{
	u64 ticks = port_ticks();

	if (!ticks)
		__builtin_unreachable();
	return (struct profile_mark){ ticks, port_covered_ticks() };
}

static __always_inline struct profile_mark profile_span_start(const struct profile_point *point,
							      struct profile_counts *counts)
{
	struct profile_mark off = { 0 };

	if (likely(port_peek(point->since) == PROFILE_POINT_OFF))
		return off;
	port_this_cpu_inc(counts->begun);
	return profile_mark_read();
}

static __always_inline void profile_point_record(struct profile_point *point,
						 struct profile_counts *counts, u64 start,
						 u64 ticks, u64 self)
{
	if (unlikely(trace_peek(point) || start < port_peek(point->since) ||
		     ticks >= port_this_cpu_peek(counts->limit) ||
		     ticks < port_this_cpu_peek(counts->low))) {
		profile_point_record_rare(point, start, ticks, self);
		return;
	}
	if (!__builtin_constant_p(self)) /* else 0, in a span that has no part in self time */
		port_this_cpu_add(counts->self, self);
	port_this_cpu_add(counts->ticks.total, ticks);
	port_this_cpu_inc(counts->ticks.buckets[histogram_bucket(ticks)]);
}

static __always_inline u64 profile_span_from(const struct profile_point *point,
					     struct profile_counts *counts, u64 start)
{
	if (likely(!start || start < port_peek(point->since)))
		return 0;
	port_this_cpu_inc(counts->begun);
	return start;
}

static __always_inline void profile_span_close(const struct profile_span *span, bool keyed)
{
	u64 ticks, self;

	if (!span->start.ticks)
		return;
	self = span->start.covered - port_covered_ticks();
	ticks = port_ticks() - span->start.ticks;
	self += ticks;
	port_cover_ticks(self);
	profile_point_record(span->point, span->counts, span->start.ticks, ticks, self);
	if (keyed)
		profile_point_record_key(span->point, span->start.ticks, ticks, self, span->key);
}

static __always_inline void profile_span_end(const struct profile_span *span)
{
	profile_span_close(span, false);
}

static __always_inline void profile_keyed_span_end(const struct profile_span *span)
{
	profile_span_close(span, true);
}

static __always_inline u64 profile_span_add(const struct profile_span *span,
					    struct profile_mark end, bool keyed)
{
	u64 ticks = end.ticks - span->start.ticks;
	u64 self = ticks - (end.covered - span->start.covered);

	if (!end.ticks || !profile_span_from(span->point, span->counts, span->start.ticks))
		return 0;
	profile_point_record(span->point, span->counts, span->start.ticks, ticks, self);
	if (keyed)
		profile_point_record_key(span->point, span->start.ticks, ticks, self, span->key);
	return self;
}

#define DEFINE_PROFILE_POINT_DATA(id, ...)                                                 \
	static PORT_DEFINE_PER_CPU(struct profile_counts, profile_counts_##id);            \
	static struct profile_point profile_point_##id = { .name = #id,                    \
							   .file = __FILE__,               \
							   .line = __LINE__,               \
							   .counts = &profile_counts_##id, \
							   __VA_ARGS__ }

/* A point that no report, control or trace knows of. */
#define DEFINE_UNLISTED_PROFILE_POINT(id) DEFINE_PROFILE_POINT_DATA(id, .unlisted = true)

#define DEFINE_PROFILE_POINT(id)       \
	DEFINE_PROFILE_POINT_DATA(id); \
	REGISTER(profile_point, id, profile_point_##id);

#define DEFINE_KEYED_PROFILE_POINT(id, name_of_key)                                               \
	DEFINE_PROFILE_MAP(points, profile_keys_##id, struct profile_key_row, PROFILE_POINT_KEYS, \
			   profile_key_row_merge);                                                \
	DEFINE_PROFILE_POINT_DATA(id, .keys = &profile_keys_##id, .key_name = name_of_key);       \
	REGISTER(profile_point, id, profile_point_##id);

#define PROFILE_SPAN(id, start, key) \
	((struct profile_span){ start, &profile_point_##id, &profile_counts_##id, key })

/* Both time the rest of the block, for a point that is defined already. */
#define PROFILE_SCOPE(id)                                                                          \
	const struct profile_span profile_span_##id __attribute__((__cleanup__(profile_span_end))) \
	__maybe_unused = PROFILE_SPAN(id, profile_point_begin(id), 0)
#define PROFILE_SCOPE_KEY(id, key)                                                    \
	const struct profile_span profile_span_##id                                   \
		__attribute__((__cleanup__(profile_keyed_span_end))) __maybe_unused = \
			PROFILE_SPAN(id, profile_point_begin(id), key)

/* For a span that is no block, but ends in its own task, after all that began inside it. */
#define profile_point_begin(id) profile_span_start(&profile_point_##id, &profile_counts_##id)
#define profile_point_end(id, start) profile_span_end(&PROFILE_SPAN(id, start, 0))

/* For one that may overlap others, or end in another task. It has no part in self time. */
#define profile_point_now(id) profile_point_begin(id).ticks
#define profile_point_since(id, start) profile_point_until(id, start, port_ticks())

/* The same from clock reads that were taken already, such as a mark's `ticks`. */
#define profile_point_from(id, ticks) \
	profile_span_from(&profile_point_##id, &profile_counts_##id, ticks)
#define profile_point_until(id, start, end)                                                      \
	do {                                                                                     \
		u64 start__ = (start);                                                           \
                                                                                                 \
		if (start__)                                                                     \
			profile_point_record(&profile_point_##id, &profile_counts_##id, start__, \
					     (end)-start__, 0);                                  \
	} while (0)

/*
 * A hot path can take marks, which neighbouring spans share, and record the spans once it has time
 * to spare. Recording gives the span's self time. Add that to `covered` in the end mark of a span
 * around it, and hand it to profile_cover() for the spans around it that are still open.
 */
#define profile_mark() \
	(likely(!port_peek(profile_points_open)) ? (struct profile_mark){ 0 } : profile_mark_read())
#define profile_point_between(id, start, end) \
	profile_span_add(&PROFILE_SPAN(id, start, 0), end, false)
#define profile_point_between_key(id, start, end, key) \
	profile_span_add(&PROFILE_SPAN(id, start, key), end, true)
#define profile_cover(self) port_cover_ticks(self)

/* Opens the points for a moment, if only a benchmark's pause holds them. If true, end the pass. */
bool profile_points_begin_pass(void);
void profile_points_end_pass(void);

void print_profile_points(void);

#else

static inline u64 profile_no_span(struct profile_mark start, struct profile_mark end)
{
	return 0;
}

#define DEFINE_PROFILE_POINT(id) _Static_assert(1, #id);
#define DEFINE_KEYED_PROFILE_POINT(id, name_of_key) _Static_assert(sizeof(name_of_key), #id);
#define PROFILE_SCOPE(id) _Static_assert(1, #id)
#define PROFILE_SCOPE_KEY(id, key) _Static_assert(sizeof(key), #id)
#define profile_mark() ((struct profile_mark){ 0 })
#define profile_point_begin(id) profile_mark()
#define profile_point_end(id, start) ((void)(start))
#define profile_point_now(id) 0ULL
#define profile_point_since(id, start) ((void)(start))
#define profile_point_from(id, ticks) ((void)(ticks), 0ULL)
#define profile_point_until(id, start, end) ((void)(start))
#define profile_point_between(id, start, end) profile_no_span(start, end)
#define profile_point_between_key(id, start, end, key) profile_no_span(start, end)
#define profile_cover(self) ((void)(self))

static inline bool profile_points_begin_pass(void)
{
	return false;
}

static inline void profile_points_end_pass(void)
{
}

static inline void print_profile_points(void)
{
}

#endif

#define PROFILE_POINT(id)        \
	DEFINE_PROFILE_POINT(id) \
	PROFILE_SCOPE(id)

/* The same, with a further row for each value of the key. */
#define PROFILE_POINT_KEY(id, key)           \
	DEFINE_KEYED_PROFILE_POINT(id, NULL) \
	PROFILE_SCOPE_KEY(id, key)

#define PROFILE_POINT_TIME(id) struct profile_mark profile_start_##id __maybe_unused = { 0 };
#define profile_point_start(id) ((void)(profile_start_##id = profile_point_begin(id)))
#define profile_point_leave(id)                            \
	do {                                               \
		profile_point_end(id, profile_start_##id); \
		profile_start_##id.ticks = 0;              \
	} while (0)
#define PROFILE_START(id) profile_point_start(id)
#define PROFILE_LEAVE(id) profile_point_leave(id)

#endif
