#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stream.h"

#define LEAST_STEPS (1 << 15) /* in a chunk */
#define GZIP_ERROR 1	      /* 2 is a warning, as of the text that follows */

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
	char magic[sizeof(PAGE_STREAM_MAGIC)] = "", *words[] = { "gzip", "-dcq", NULL };
	int file = open(path, O_RDONLY | O_CLOEXEC), ends[2];
	posix_spawn_file_actions_t actions;

	*stream = (struct stream){ reserve(MOST_STEPS * sizeof(*stream->steps)),
				   .events = reserve(MOST_STEPS * sizeof(*stream->events)),
				   .path = path, .classes = reserve(MAX_PAGES) };
	if (file < 0 || read(file, magic, sizeof(magic) - 1) < 0 || pipe2(ends, O_CLOEXEC))
		die("cannot read %s: %s", path, strerror(errno));
	if (strcmp(magic, PAGE_STREAM_MAGIC))
		die("%s is not a file of page references in format 1", path);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, file, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	errno = posix_spawnp(&stream->unpacker, *words, &actions, NULL, words, environ);
	if (errno || !(stream->file = fdopen(ends[0], "r")))
		die("cannot start gzip: %s", strerror(errno));
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	close(file);
}

static __noreturn void refuse(const struct stream *stream)
{
	die("%s is damaged; record the run again", stream->path);
}

static void stream_close(struct stream *stream)
{
	int status;

	if (getc(stream->file) != EOF || waitpid(stream->unpacker, &status, 0) < 0 ||
	    !WIFEXITED(status) || WEXITSTATUS(status) == GZIP_ERROR)
		refuse(stream);
	fclose(stream->file);
	stream->file = NULL;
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

static __always_inline u32 check_page(struct stream *stream, u64 page, bool exists)
{
	if (unlikely(!page || page >= MAX_PAGES || !stream->classes[page] == exists))
		refuse(stream);
	return page;
}

static __always_inline u32 step_to(struct stream *stream, u64 page, u32 bits)
{
	recent_pages_add(stream->recent[stream->classes[check_page(stream, page, true)] - 1], page);
	return page << STEP_PAGE_SHIFT | bits;
}

static void take_event(struct stream *stream, struct event *event, enum page_record kind, u32 step)
{
	bool has_page = kind != PAGE_COUNTS && kind != PAGE_THREAD;

	*event = (struct event){ .kind = kind, .step = step };
	if (has_page)
		event->page = check_page(stream, take_number(stream), kind != PAGE_NEW);
	if (kind == PAGE_NEW || kind == PAGE_OWNER || !has_page)
		event->number = take_number(stream);
	if (kind == PAGE_THREAD)
		stream->thread = event->number;
	event->bits = kind == PAGE_NEW ? take_number(stream) : 0;
	if (kind == PAGE_NEW || kind == PAGE_FREED)
		stream->classes[event->page] =
			kind == PAGE_NEW ? event->number % PAGE_CLASSES + 1 : 0;
}

/* Gives the end of its events. */
static struct event *read_window(struct stream *stream, struct event *event)
{
	u32 *first = stream->steps + stream->nr_steps, *step = first;
	struct window *window = &event->window;
	const struct event *events = event;
	int kind;

	*event++ = (struct event){ PAGE_TIME, stream->nr_steps, .number = stream->thread };
	for (*step++ = 0; (kind = getc_unlocked(stream->file)) != PAGE_TIME && kind != PAGE_END;
	     step++) {
		if (unlikely((unsigned int)kind > PAGE_THREAD ||
			     step == stream->steps + MOST_STEPS))
			refuse(stream);
		if (likely(kind < PAGE_BY_NUMBER))
			*step = step_to(stream, stream->recent[kind / 8][kind % RECENT_PAGES],
					kind / 4 % 2);
		else if (kind < PAGE_NEW)
			*step = step_to(stream, take_number(stream) * 32 + kind % 32,
					kind / 32 % 2);
		else if (kind == PAGE_READ_BY_CALL || kind == PAGE_WRITTEN_BY_CALL)
			*step = step_to(stream, take_number(stream),
					STEP_BY_CALL | (kind - PAGE_READ_BY_CALL));
		else
			*step = 0, take_event(stream, event++, kind, step - stream->steps);
	}
	stream->nr_steps = step - stream->steps;
	window->references = step - first - (event - events);
	if (kind == PAGE_END) {
		stream_close(stream);
	} else {
		window->ticks = take_number(stream);
		window->miss_ticks = take_number(stream);
		window->threads = take_number(stream);
	}
	return event;
}

bool stream_read(struct stream *stream)
{
	struct event *event = stream->events;

	for (stream->nr_steps = 0; stream->file && stream->nr_steps < LEAST_STEPS;)
		event = read_window(stream, event);
	stream->events_end = event;
	return stream->nr_steps;
}

u32 *next_references(const char *path)
{
	u32 *next = reserve(MAX_FORESEEN * sizeof(*next)),
	    *after_last = reserve(MAX_PAGES * sizeof(*after_last)), count = 0;
	struct stream stream;

	for (stream_open(&stream, path); stream_read(&stream);) {
		const struct event *event = stream.events;

		for (u32 i = 0; i < stream.nr_steps; i++) {
			u32 page = stream.steps[i] >> STEP_PAGE_SHIFT;

			if (!page) {
				if (event->kind == PAGE_FREED || event->kind == PAGE_PAGED_OUT)
					after_last[event->page] = 0;
				event++;
				continue;
			}
			if (count == MAX_FORESEEN)
				die("%s has over %u references, which is the limit for looking ahead",
				    path, MAX_FORESEEN);
			if (after_last[page])
				next[after_last[page] - 1] = count;
			next[count] = NEVER;
			after_last[page] = ++count;
		}
	}
	return next;
}
