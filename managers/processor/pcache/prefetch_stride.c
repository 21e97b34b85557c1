/* Follows several streams at once, each with its own stride, forward or backward. */
#include "prefetcher.h"

#define RECENT 16
#define STREAMS 8
#define FIRST_WINDOW 4
/* Among interleaved misses, any three could look like a stream if strides had no limit. */
#define LONGEST_INTERLEAVED_STRIDE 64
#define LIFETIME 64 /* in calls that are not for it */

struct stream {
	long last, stride, next; /* `next` is the first page that is not asked for */
	int window;
	u32 seen_at;
};

struct strides {
	long recent[RECENT]; /* misses that were no stream's; the latest first */
	struct stream streams[STREAMS];
	u32 now;
};

/* It may have run past `next`, over pages that were local. */
static bool continues(const struct stream *stream, long page, int room)
{
	long steps = (page - stream->last) / stream->stride;

	return steps * stream->stride == page - stream->last && steps > 0 &&
	       steps <= (stream->next - stream->last) / stream->stride + room;
}

/* Of three misses at equal distances, the last of which is this one; or 0. */
static long find_stride(const long *recent, long page)
{
	if (page - recent[0] == recent[0] - recent[1])
		return page - recent[0];
	for (int middle = 0; middle < RECENT; middle++) {
		long stride = page - recent[middle];

		for (int first = middle + 1;
		     first < RECENT && max(stride, -stride) <= LONGEST_INTERLEAVED_STRIDE; first++)
			if (recent[middle] - recent[first] == stride)
				return stride;
	}
	return 0;
}

static struct stream *stream_of(struct strides *all, long page, int room)
{
	struct stream *oldest = all->streams;
	long stride;

	for (struct stream *stream = all->streams; stream < all->streams + STREAMS; stream++) {
		if (stream->stride && all->now - stream->seen_at <= LIFETIME &&
		    continues(stream, page, room))
			return stream;
		oldest = stream->seen_at < oldest->seen_at ? stream : oldest;
	}
	stride = find_stride(all->recent, page);
	for (int i = RECENT - 1; i >= 0; i--)
		all->recent[i] = i ? all->recent[i - 1] : page;
	if (stride)
		*oldest = (struct stream){ page, stride, page, FIRST_WINDOW / 2, 0 };
	return stride ? oldest : NULL;
}

static int predict_strides(void *history, long page, long *pages, int room)
{
	struct strides *all = history;
	struct stream *stream = stream_of(all, page, room);

	all->now++;
	if (!stream)
		return 0;
	stream->seen_at = all->now;
	stream->last = page;
	stream->window = min(2 * stream->window, room);
	if ((stream->next - page) / stream->stride <= 0)
		stream->next = page + stream->stride;
	if ((stream->next - page) / stream->stride > room + 1)
		return 0;
	for (int i = 0; i < stream->window; i++, stream->next += stream->stride)
		pages[i] = stream->next;
	return stream->window;
}
DEFINE_PCACHE_PREFETCHER(stride, predict_strides, struct strides);
