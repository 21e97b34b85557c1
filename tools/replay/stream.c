#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "stream.h"

void die(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vfprintf(stderr, fmt, args);
	va_end(args);
	exit(2);
}

void *reserve(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		die("out of memory");
	return memory;
}

void stream_open(struct stream *stream, const char *path)
{
	char magic[sizeof(PAGE_STREAM_MAGIC)] = "";

	*stream = (struct stream){ .file = fopen(path, "r"),
				   .path = path,
				   .classes = reserve(MAX_PAGES) };
	if (!stream->file)
		die("cannot read %s: %s", path, strerror(errno));
	if (!fgets(magic, sizeof(magic), stream->file) || strcmp(magic, PAGE_STREAM_MAGIC))
		die("%s is not a file of page references in format 1", path);
}

static __noreturn void refuse(const struct stream *stream)
{
	die("%s %s at byte %ld; record the run again", stream->path,
	    feof(stream->file) ? "stops" : "is damaged", ftell(stream->file));
}

static __always_inline u64 take_number(struct stream *stream)
{
	u64 number = 0;

	for (int shift = 0, byte; shift < 64 && (byte = getc_unlocked(stream->file)) != EOF;
	     shift += 7) {
		number |= (u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	refuse(stream);
}

bool stream_next(struct stream *stream, struct event *event)
{
	int first = getc_unlocked(stream->file);
	u64 page;

	*event = (struct event){ .kind = first < PAGE_NEW ? PAGE_RECENT : first };
	if (unlikely(first == EOF || first > PAGE_END))
		refuse(stream);
	if (first < PAGE_BY_NUMBER) {
		page = stream->recent[first / 8][first % RECENT_PAGES];
		event->write = first & 4;
	} else if (first < PAGE_NEW) {
		page = take_number(stream) * 32 + first % 32;
		event->write = first & 32;
	} else if (first >= PAGE_TIME) {
		event->number = first != PAGE_END ? take_number(stream) : 0;
		return first != PAGE_END;
	} else {
		page = take_number(stream);
		event->number = first == PAGE_NEW || first == PAGE_OWNER ? take_number(stream) : 0;
		event->is_remote = first == PAGE_NEW && take_number(stream);
		event->by_call = first == PAGE_READ_BY_CALL || first == PAGE_WRITTEN_BY_CALL;
		event->write = first == PAGE_WRITTEN_BY_CALL;
		event->kind = event->by_call ? PAGE_RECENT : first;
	}
	if (unlikely(!page || page >= MAX_PAGES || !stream->classes[page] != (first == PAGE_NEW)))
		refuse(stream);
	event->page = page;
	if (likely(event->kind == PAGE_RECENT))
		recent_pages_add(stream->recent[stream->classes[page] - 1], page);
	else if (first == PAGE_NEW || first == PAGE_FREED)
		stream->classes[page] = first == PAGE_NEW ? event->number % PAGE_CLASSES + 1 : 0;
	return true;
}

u32 *next_references(const char *path)
{
	u32 *next = reserve(MAX_FORESEEN * sizeof(*next)),
	    *after_last = reserve(MAX_PAGES * sizeof(*after_last)), count = 0;
	struct stream stream;
	struct event event;

	for (stream_open(&stream, path); stream_next(&stream, &event);) {
		if (event.kind == PAGE_FREED || event.kind == PAGE_PAGED_OUT)
			after_last[event.page] = 0;
		if (event.kind != PAGE_RECENT)
			continue;
		if (count == MAX_FORESEEN)
			die("%s has over %u references, which is the limit for looking ahead", path,
			    MAX_FORESEEN);
		if (after_last[event.page])
			next[after_last[event.page] - 1] = count;
		next[count] = NEVER;
		after_last[event.page] = ++count;
	}
	fclose(stream.file);
	return next;
}
