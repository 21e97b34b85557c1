/* What the tracer's files share. Callers hold profile_control_mutex. */
#ifndef KERNEL_PROFILE_TRACE_H
#define KERNEL_PROFILE_TRACE_H

#include <lego/kpctl.h>
#include <lego/profile/stream.h>
#include <lego/trace.h>

extern struct stream trace_stream;
extern u64 trace_reset_ticks;

/* trace.c. A text takes the place of the first two fields. */
void trace_record_text(const struct trace_event *event, const char *text, size_t length, u16 third);

/* trace_file.c. Recordings begin and end with every event off. */
int trace_file_allocate(struct output *out);
void trace_file_begin(bool flight);
void trace_file_add_trips(const struct trace_trip *trips, int count);
void trace_file_end(void);

/* Whether the file has room only for the end of the recording. The rings then fill up. */
bool trace_file_is_full(void);

/* trace_flight.c. Printing fails if nothing was ever traced. */
int trace_flight_allocate(struct output *out);
bool trace_flight_print(struct output *out);

/* trace_hooks.c, which is not in the kit. */
void trace_lock_events_changed(void);
u64 trace_usual_ring_bytes(void);

#endif
