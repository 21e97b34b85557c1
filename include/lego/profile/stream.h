/* A stream is a ring on each CPU, and a buffer for the file that the host saves. */
#ifndef LEGO_PROFILE_STREAM_H
#define LEGO_PROFILE_STREAM_H

#include <lego/mutex.h>
#include <lego/profile/ring.h>
#include <lego/registry.h>

/* The kit must fit into a small arena. */
#ifdef PROFILE_KIT
#define KIT_OR(in_the_kit, here) (in_the_kit)
#else
#define KIT_OR(in_the_kit, here) (here)
#endif

struct stream {
	enum port_stream port;
	struct ring *ring; /* a per-CPU variable */
	size_t buffer_size;
	/* Empties the rings with stream_read(). Returns the ns until the next round; U64_MAX for none. */
	u64 (*drain)(void);

	struct mutex mutex; /* guards the rest, and the rings' reading ends */
	char *buffer;	    /* NULL until allocated */
	size_t used;
	u64 bytes_sent;
	bool closed;
	u64 due; /* the tick of the next round; 0 for none */
};

#define DEFINE_STREAM(id, ...)              \
	struct stream id = { __VA_ARGS__ }; \
	REGISTER(stream, id, id)

static inline struct ring *stream_ring(const struct stream *stream, int cpu)
{
	return port_per_cpu_ptr(stream->ring, cpu);
}

/* `ring_bytes` is rounded down to a power of two. Allocating again does nothing. */
bool stream_allocate(struct stream *stream, u64 ring_bytes);

/* Whether the host saves what is flushed. */
bool stream_reaches_host(const struct stream *stream);

/* The rest need the mutex. */

/* While nothing writes. With `overwrite`, new records replace the oldest, and only stream_stop() reads. */
void stream_start(struct stream *stream, bool overwrite, u64 first_round_ns);
void stream_stop(struct stream *stream);

/* Hands over the finished slots, in runs. False if it stopped at a record that is being written. */
typedef void stream_reader_t(int cpu, u64 position, const struct trace_record *slots, u64 count);
bool stream_read(struct stream *stream, int cpu, stream_reader_t *reader);

/* Room for `size` bytes, up to half the buffer. Add to `used` what is written there. */
void *stream_reserve(struct stream *stream, size_t size);
void stream_flush(struct stream *stream);

#endif
