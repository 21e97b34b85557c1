/*
 * Writes the Trace Event JSON that Perfetto opens: a process for each node, with tracks in it.
 * Slices on a track must nest, so a track remembers enough of its slices to refuse one that would not.
 */
#ifndef TRACE_TRACKS_H
#define TRACE_TRACKS_H

#include "support.h"

#define SLICES_REMEMBERED 32

/* Start with all zeros, then name it. */
struct track {
	int node, id; /* id is 0 until it has a name */

	/* The latest slices that no other encloses, oldest first. The first may stand for many. */
	struct {
		s64 start, end;
	} outermost[SLICES_REMEMBERED];
	int count;
};

/* An end of an arrow: a time within a slice. No arrow is drawn without a track. */
struct anchor {
	const struct track *track;
	s64 time;
};

void tracks_begin(void);
void tracks_end(void);
void track_name(struct track *track, int node, const char *name);

/* Slices come in the order of their ends. One that would not nest becomes asynchronous. */
struct anchor track_slice(struct track *track, const char *name, s64 start, s64 end,
			  const char *values);

/* Perfetto lays these out by name, on tracks of the node's own. */
void track_async(const struct track *track, const char *name, s64 start, s64 end,
		 const char *values);

void track_instant(const struct track *track, const char *name, s64 time, const char *values);
void track_arrow(const char *name, struct anchor from, struct anchor to);

#endif
