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

#define TURNS_OF_A_RECORD 3 /* at most */
#define GZIP_ERROR 1	    /* 2 is a warning, as of the text that follows */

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

struct stream *stream_open(const char *path)
{
	char magic[sizeof(PAGE_STREAM_MAGIC)] = "", *words[] = { "gzip", "-dcq", NULL };
	int file = open(path, O_RDONLY | O_CLOEXEC), ends[2];
	posix_spawn_file_actions_t actions;
	struct stream *stream = reserve(sizeof(*stream));

	stream->path = path;
	stream->pages = reserve(MAX_PAGES * sizeof(*stream->pages));
	stream->page_numbers.free = reserve(MAX_PAGES * sizeof(u32));
	stream->lane_numbers.free = reserve(MAX_LANES * sizeof(u32));
	stream->thread = stream->threads;
	stream->thread->lane = stream->lane_numbers.last = KERNEL_LANE;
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
	return stream;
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

static u64 take_below(struct stream *stream, u64 limit)
{
	u64 number = take_number(stream);

	if (number >= limit)
		refuse(stream);
	return number;
}

static struct known_thread *take_thread(struct stream *stream)
{
	return &stream->threads[take_below(stream, PAGE_MAX_THREADS)];
}

static u32 new_number(struct numbers *numbers)
{
	return numbers->nr_free ? numbers->free[--numbers->nr_free] : ++numbers->last;
}

static __always_inline struct known_page *page_numbered(struct stream *stream, u64 number)
{
	if (unlikely(number >= MAX_PAGES || !stream->pages[number].number))
		refuse(stream);
	return &stream->pages[number];
}

static __always_inline u32 step_to(struct stream *stream, u64 number, u32 bits, u32 lane)
{
	struct known_page *page = page_numbered(stream, number);

	recent_pages_add(stream->recent[page->class], number);
	if (unlikely(page->user != lane))
		page->user = page->user ? ALL_LANES : lane;
	return page->number << STEP_PAGE_SHIFT | bits;
}

static void take_fact(struct stream *stream, enum page_record kind)
{
	struct page_fact *fact = &stream->newest->facts[stream->newest->nr_facts++];
	u64 number = take_below(stream, MAX_PAGES);

	*fact = (struct page_fact){ kind, .number = take_number(stream) };
	if (kind == PAGE_NEW) {
		if (!number || stream->pages[number].number ||
		    stream->page_numbers.last + 1 == MAX_PAGES)
			refuse(stream);
		stream->pages[number] =
			(struct known_page){ .number = new_number(&stream->page_numbers),
					     .class = fact->number % PAGE_CLASSES };
		fact->bits = take_number(stream);
	}
	fact->page = page_numbered(stream, number)->number;
}

static u32 lane_of(struct stream *stream, struct known_thread *thread)
{
	return thread->lane = thread->lane ?: new_number(&stream->lane_numbers);
}

static struct turn *add_turn(struct stream *stream, struct known_thread *thread,
			     enum page_record kind, u64 number)
{
	struct turn *turn = &stream->newest->turns[stream->newest->nr_turns++];

	*turn = (struct turn){ .serial = ++stream->serial,
			       .number = number,
			       .reference = stream->nr_references,
			       .lane = lane_of(stream, thread),
			       .space = thread->space,
			       .kind = kind,
			       .is_first = !thread->last };
	if (thread->last_serial > stream->dropped_serial)
		thread->last->next = turn;
	thread->last = turn;
	thread->last_serial = turn->serial;
	return turn;
}

/* Threads that one wakes all at once have met at a barrier, which none may pass before all are there. */
static void take_wake(struct stream *stream)
{
	struct known_thread *woken = take_thread(stream);
	struct turn *turn = stream->waking;

	if (turn && turn->lane == stream->thread->lane && woken->last)
		turn->awaits = ALL_LANES;
	else
		stream->waking = turn = add_turn(stream, stream->thread, PAGE_MEETS, 0);
	woken->space = woken->last ? woken->space : turn->space;
	add_turn(stream, woken, PAGE_WAKES, 0)->awaits = turn->lane;
}

/* Its parent is taken to wait for it: a join of one that has already ended leaves no other trace. */
static void take_exit(struct stream *stream)
{
	struct known_thread *parent = take_thread(stream);
	u32 lane = add_turn(stream, stream->thread, PAGE_EXITS, 0)->lane;

	if (lane == KERNEL_LANE)
		refuse(stream);
	*stream->thread = (struct known_thread){ 0 };
	stream->thread = stream->threads;
	if (parent != stream->threads && parent->last)
		add_turn(stream, parent, PAGE_MEETS, 0)->awaits = lane;
}

static void take_change(struct stream *stream, enum page_record kind)
{
	struct known_page *page = page_numbered(stream, take_number(stream));
	struct turn *turn = add_turn(stream, stream->thread, kind, page->number);

	if (kind != PAGE_FREED)
		return;
	/* A program frees nothing that its other threads still use. */
	turn->awaits = page->user == turn->lane ? 0 : page->user;
	page->number = 0;
}

static void take_record(struct stream *stream, int kind)
{
	struct known_thread *other;
	struct turn *turn;
	u64 lock;

	switch (kind) {
	case PAGE_FREED ... PAGE_PAGED_OUT:
		take_change(stream, kind);
		break;
	case PAGE_COUNTS:
		stream->newest->counts = take_number(stream);
		stream->newest->ends_with_counts = true;
		break;
	case PAGE_END:
		stream_close(stream);
		break;
	case PAGE_THREAD:
		stream->thread = take_thread(stream);
		stream->thread->space = take_below(stream, MAX_SPACES);
		break;
	case PAGE_LOCKS:
		add_turn(stream, stream->thread, kind, take_number(stream));
		break;
	case PAGE_SLEEPS:
		add_turn(stream, stream->thread, kind, 0);
		break;
	case PAGE_WAKES:
		take_wake(stream);
		break;
	case PAGE_SLEPT:
		other = take_thread(stream);
		turn = add_turn(stream, other, kind, take_number(stream));
		turn->may_end_early = take_number(stream);
		break;
	case PAGE_ACQUIRES:
		add_turn(stream, stream->thread, kind, take_below(stream, PAGE_LOCK_SLOTS));
		break;
	case PAGE_RELEASES:
		lock = take_below(stream, PAGE_LOCK_SLOTS);
		if ((other = take_thread(stream))->last)
			add_turn(stream, other, kind, lock);
		break;
	case PAGE_MEETS:
		other = take_thread(stream);
		add_turn(stream, other, kind, 0)->awaits = ALL_LANES;
		break;
	case PAGE_EXITS:
		take_exit(stream);
		break;
	default:
		refuse(stream);
	}
}

/* Gives the first record that is neither a reference nor a fact; or PAGE_RECORDS if the chunk is full. */
static int take_steps(struct stream *stream)
{
	struct chunk *chunk = stream->newest;
	u32 *step = chunk->steps + chunk->nr_steps, lane = lane_of(stream, stream->thread);
	int kind;

	for (;;) {
		kind = likely(step < chunk->steps + CHUNK_STEPS && chunk->nr_facts < CHUNK_STEPS) ?
			       getc_unlocked(stream->file) :
			       PAGE_RECORDS;
		if (likely((unsigned int)kind < PAGE_BY_NUMBER))
			*step++ = step_to(stream, stream->recent[kind / 8][kind % RECENT_PAGES],
					  kind / 4 % 2, lane);
		else if ((unsigned int)kind < PAGE_NEW)
			*step++ = step_to(stream, take_number(stream) * 32 + kind % 32,
					  kind / 32 % 2, lane);
		else if (kind == PAGE_READ_BY_CALL || kind == PAGE_WRITTEN_BY_CALL)
			*step++ = step_to(stream, take_number(stream),
					  STEP_BY_CALL | (kind - PAGE_READ_BY_CALL), lane);
		else if (kind == PAGE_NEW || kind == PAGE_OWNER)
			take_fact(stream, kind);
		else
			break;
	}
	chunk->nr_steps = step - chunk->steps;
	return kind;
}

static void take_turn(struct stream *stream)
{
	struct chunk *chunk = stream->newest;
	u32 first = chunk->nr_steps;
	int kind = take_steps(stream);

	if (kind == PAGE_WORK || chunk->nr_steps > first) {
		struct turn *turn = add_turn(stream, stream->thread, PAGE_WORK,
					     kind == PAGE_WORK ? take_number(stream) : 0);

		turn->steps = chunk->steps + first;
		stream->nr_references += turn->nr_steps = chunk->nr_steps - first;
		if (turn->nr_steps && stream->waking && stream->waking->lane == turn->lane)
			stream->waking = NULL;
	}
	if (kind != PAGE_WORK && chunk->nr_steps < CHUNK_STEPS && chunk->nr_facts < CHUNK_STEPS)
		take_record(stream, kind);
}

const struct chunk *stream_read(struct stream *stream)
{
	struct chunk *chunk = stream->spare;

	if (!stream->file)
		return NULL;
	chunk = chunk ?: reserve(sizeof(*chunk));
	stream->spare = chunk->next;
	memset(chunk, 0, offsetof(struct chunk, turns));
	*(stream->nr_chunks++ ? &stream->newest->next : &stream->oldest) = chunk;
	stream->newest = chunk;
	stream->waking = NULL;
	while (stream->file && !chunk->ends_with_counts &&
	       max(chunk->nr_steps, chunk->nr_facts) < PAGE_TURN_REFERENCES &&
	       chunk->nr_turns + TURNS_OF_A_RECORD <= CHUNK_TURNS)
		take_turn(stream);
	chunk->last_serial = stream->serial;
	return chunk;
}

void stream_drop_before(struct stream *stream, u64 serial)
{
	for (struct chunk *chunk;
	     stream->nr_chunks && (chunk = stream->oldest)->last_serial < serial;
	     stream->nr_chunks--) {
		struct numbers *pages = &stream->page_numbers, *lanes = &stream->lane_numbers;

		for (const struct turn *turn = chunk->turns; turn < chunk->turns + chunk->nr_turns;
		     turn++) {
			if (turn->kind == PAGE_FREED)
				pages->free[pages->nr_free++] = turn->number;
			if (turn->kind == PAGE_EXITS)
				lanes->free[lanes->nr_free++] = turn->lane;
		}
		stream->dropped_serial = chunk->last_serial;
		stream->oldest = chunk->next;
		chunk->next = stream->spare;
		stream->spare = chunk;
	}
}

void stream_each_turn(const char *path, void (*visit)(const struct turn *turn))
{
	struct stream *stream = stream_open(path);

	for (const struct chunk *chunk; (chunk = stream_read(stream));
	     stream_drop_before(stream, U64_MAX))
		for (u32 i = 0; i < chunk->nr_turns; i++)
			visit(&chunk->turns[i]);
}
