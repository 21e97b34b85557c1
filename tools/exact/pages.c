/* Finds the page behind each access, by the line that the guest's page tables lead to. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"
#include "pages.h"

#define TRANSLATIONS 256
#define EPOCH_STEP (1ULL << 36) /* above the number of any page of a program */
#define PIPE_SIZE (32 << 10)
#define KINDS_OF_ACCESS 256
#define LONGEST_ACCESS 64
#define LONGEST_MARKER 240

struct page {
	u32 id; /* from its first reference on */
	u32 owner, place_in_list;
	u64 address, place;
	u64 frame; /* while it has a line */
	bool is_remote, is_of_file, is_used;
};

bool records_pages, counts_misses = true;

static FILE *file, *packed; /* gzip turns the first into the second */
static pid_t packer;
static struct table spaces, frames;
static struct numbers ids;
static u64 nr_used, footprint, references, epoch = EPOCH_STEP;

/* By class: */
static u32 recent[PAGE_CLASSES][RECENT_PAGES];
static struct latest {
	const struct page *page;
	bool written;
} latest[PAGE_CLASSES];

static struct translation {
	u64 tag;
	struct page *page;
	const struct latest *latest; /* of its class */
} __aligned(32) translations[TRANSLATIONS];

void pages_open(const char *path)
{
	char *words[] = { "gzip", "-1", NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];

	packed = fopen(path, "a");
	if (!packed || fputs(PAGE_STREAM_MAGIC, packed) < 0 || fflush(packed) ||
	    pipe2(ends, O_CLOEXEC))
		die("cannot write %s: %s", path, strerror(errno));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, fileno(packed), STDOUT_FILENO);
	errno = posix_spawnp(&packer, *words, &actions, NULL, words, environ);
	if (errno || !(file = fdopen(ends[1], "w")))
		die("cannot start gzip: %s", strerror(errno));
	posix_spawn_file_actions_destroy(&actions);
	setvbuf(file, allocate(PIPE_SIZE), _IOFBF, PIPE_SIZE);
	close(ends[0]);
	records_pages = true;
}

void pages_put_number(u64 number)
{
	for (; number >= 0x80; number >>= 7)
		putc_unlocked(number | 0x80, file);
	putc_unlocked(number, file);
}

void pages_put_kind(enum page_record kind)
{
	putc_unlocked(kind, file);
}

void pages_put_record(enum page_record kind, u64 number)
{
	pages_put_kind(kind);
	pages_put_number(number);
}

static void forget_translations(void)
{
	epoch += EPOCH_STEP;
	if (!epoch)
		memset(translations, 0xff, sizeof(translations));
}

void pages_note_thread(void)
{
	static const struct thread *last;

	forget_translations();
	if (!records_pages)
		return;
	turn_resume();
	if (now.thread->is_program && now.thread != last) {
		last = now.thread;
		memset(latest, 0, sizeof(latest));
	}
}

static void introduce(struct page *page)
{
	page->id = take_number(&ids);
	footprint = max(footprint, nr_used += !page->is_used);
	page->is_used = true;
	pages_put_record(PAGE_NEW, page->id);
	pages_put_number(page->place);
	pages_put_number(page->is_remote * PAGE_IS_REMOTE | page->is_of_file * PAGE_IS_OF_FILE);
	if (page->owner) {
		pages_put_record(PAGE_OWNER, page->id);
		pages_put_number(page->owner);
	}
}

void pages_finish(void)
{
	u64 ticks = turns_finish();
	long text_at;
	int status;

	if (putc(PAGE_END, file) < 0 || fclose(file) || waitpid(packer, &status, 0) < 0 || status)
		die("gzip could not write the page references");
	fseek(packed, 0, SEEK_END);
	text_at = ftell(packed);
	fprintf(packed, "footprint %llu\nreferences %llu\nticks %llu\nkhz %llu\n", footprint,
		references, ticks, guest(u64, layout.khz));
	misses_write(packed);
	objects_write(packed);
	if (fprintf(packed, "end %ld\n", text_at) < 0 || fclose(packed))
		die("cannot write the page references: %s", strerror(errno));
	records_pages = false;
}

static noinline void put_reference(struct page *page, bool write, bool by_call)
{
	u32 class = page->place % PAGE_CLASSES, at = RECENT_PAGES;

	/* A window of the working set must see every page that is used in it. */
	if (turn_note_reference())
		memset(latest, 0, sizeof(latest));
	references++;
	if (!page->id)
		introduce(page);
	for (u32 i = 0; i < RECENT_PAGES; i++)
		at = recent[class][i] == page->id ? i : at;
	if (by_call)
		pages_put_record(PAGE_READ_BY_CALL + write, page->id);
	else if (at < RECENT_PAGES)
		putc_unlocked(PAGE_RECENT + class * 8 + write * 4 + at, file);
	else
		pages_put_record(PAGE_BY_NUMBER + write * 32 + page->id % 32, page->id / 32);
	recent_pages_add(recent[class], page->id);
	latest[class].page = page;
	latest[class].written = write;
}

static __always_inline void refer(struct page *page, bool write, bool by_call)
{
	u32 class = page->place % PAGE_CLASSES;

	if (latest[class].page != page || write > latest[class].written)
		put_reference(page, write, by_call);
}

static __always_inline struct translation *translation_of(u64 address)
{
	return &translations[address / PAGE_SIZE % TRANSLATIONS];
}

static noinline void refer_to_address(u64 address, bool write)
{
	struct translation *known = translation_of(address);

	if (known->tag != epoch + address / PAGE_SIZE) {
		u64 frame = guest_user_frame(guest(u64, now.thread->address + layout.thread_mm),
					     address);
		struct page *page = frame ? table_get(&frames, frame, 0) : NULL;

		if (!page)
			return;
		*known = (struct translation){ epoch + address / PAGE_SIZE, page,
					       &latest[page->place % PAGE_CLASSES] };
	}
	refer(known->page, write, false);
}

/* Nearly every access is to a page that came last in its class. */
static __always_inline const struct latest *as_latest(u64 address)
{
	const struct translation *known = translation_of(address);

	return known->tag == epoch + address / PAGE_SIZE && known->latest->page == known->page ?
		       known->latest :
		       NULL;
}

static noinline void note_access(u32 info, u64 address)
{
	bool write = qemu_plugin_mem_is_store(info);

	if (in_kernel(address) || *now.paused)
		return;
	refer_to_address(address, write);
	if (unlikely(address % PAGE_SIZE > PAGE_SIZE - LONGEST_ACCESS))
		refer_to_address(address + (1 << qemu_plugin_mem_size_shift(info)) - 1, write);
}

void on_user_access(unsigned int vcpu, u32 info, u64 address, void *data)
{
	static u32 loads[KINDS_OF_ACCESS]; /* `info`s that are known to be no store, and 1 */
	const struct latest *last = as_latest(address);
	u32 *load = &loads[(info ^ info >> 8 ^ info >> 16) % KINDS_OF_ACCESS];

	if (likely(last && (last->written | (*load == info + 1)) &
				   (address % PAGE_SIZE <= PAGE_SIZE - LONGEST_ACCESS)))
		return;
	if (*load != info + 1 && last && !qemu_plugin_mem_is_store(info))
		*load = info + 1;
	note_access(info, address);
}

void on_user_code(unsigned int vcpu, void *address)
{
	if (unlikely(!as_latest((u64)address)) && !*now.paused)
		refer_to_address((u64)address, false);
	if (unlikely(now.thread->allocation.stack) && !*now.paused)
		objects_check_return(guest_registers());
}

struct space *space_at(u64 address)
{
	struct space **slot = (struct space **)table_slot(&spaces, address, 0);

	return *slot = *slot ?: allocate(sizeof(**slot));
}

static void leave_line(struct page *page)
{
	if (page->frame)
		*table_slot(&frames, page->frame, 0) = NULL;
	page->frame = 0;
}

static void note_fill(const struct exact_line *line)
{
	struct space *space = space_at(line->space);
	struct page **slot = (struct page **)table_slot(&space->by_address, line->address + 1, 0),
		    *page = *slot;
	u64 frame = line->data - layout.direct_map;
	struct page *victim = table_get(&frames, frame, 0);
	bool is_remote = guest(u64, line->entry) & EXACT_ENTRY_NODE;

	if (!page) {
		*slot = page = allocate(sizeof(*page));
		*page = (struct page){
			.address = line->address,
			.is_of_file =
				line->space != guest(u64, now.thread->address + layout.thread_mm),
			.place_in_list = space->pages.count,
		};
		list_add(&space->pages, page);
	}
	if (!page->id) {
		page->is_remote = is_remote;
		page->place =
			(line->address + guest(u64, line->space + EXACT_SPACE_COLOUR)) / PAGE_SIZE;
	}
	if (victim)
		leave_line(victim);
	leave_line(page);
	*table_slot(&frames, page->frame = frame, 0) = page;
	forget_translations();
	miss_note_fill(is_remote);
}

void pages_set_owner(u64 space, u64 address, u32 object)
{
	struct page *page = table_get(&space_at(space)->by_address, address + 1, 0);

	if (!page || page->owner == object)
		return;
	page->owner = object;
	if (page->id) {
		pages_put_record(PAGE_OWNER, page->id);
		pages_put_number(object);
	}
}

/* One that moves has another set, so to a replay it is freed, and made anew when it is next used. */
static void change_page(struct space *space, struct page *page, const struct exact_range *range)
{
	static const enum page_record records[] = { [EXACT_RANGE_FREED] = PAGE_FREED,
						    [EXACT_RANGE_MOVED] = PAGE_FREED,
						    [EXACT_RANGE_CLEANED] = PAGE_CLEANED,
						    [EXACT_RANGE_PAGED_OUT] = PAGE_PAGED_OUT };
	struct page *last = space->pages.items[space->pages.count - 1];

	if (page->id)
		pages_put_record(records[range->kind], page->id);
	if (range->kind != EXACT_RANGE_CLEANED)
		leave_line(page);
	if (records[range->kind] != PAGE_FREED)
		return;
	if (page->id)
		give_number_back(&ids, page->id);
	*table_slot(&space->by_address, page->address + 1, 0) = NULL;
	if (range->kind == EXACT_RANGE_MOVED) {
		page->id = 0;
		page->address += range->destination - range->start;
		*table_slot(&space->by_address, page->address + 1, 0) = page;
		return;
	}
	nr_used -= page->is_used;
	space->pages.items[last->place_in_list = page->place_in_list] = last;
	space->pages.count--;
	free(page);
}

static void change_range(const struct exact_range *range)
{
	struct space *space = space_at(range->space);
	struct page *page;

	if (range->kind == EXACT_RANGE_FORKED) {
		objects_inherit(space_at(range->start), space);
		return;
	}
	turn_end();
	if ((range->end - range->start) / PAGE_SIZE < space->pages.count) {
		for (u64 at = range->start; at < range->end; at += PAGE_SIZE)
			if ((page = table_get(&space->by_address, at + 1, 0)))
				change_page(space, page, range);
	} else {
		for (size_t i = space->pages.count; i--;)
			if ((page = space->pages.items[i])->address - range->start <
			    range->end - range->start)
				change_page(space, page, range);
	}
	if (range->kind == EXACT_RANGE_FREED && !range->start && !space->pages.count) {
		objects_forget(space);
		free(space->pages.items);
		free(space->by_address.entries);
		*space = (struct space){ 0 };
	}
	memset(latest, 0, sizeof(latest));
	forget_translations();
}

void on_shown(unsigned int vcpu, u32 info, u64 address, void *kind)
{
	struct page *page;

	if (!records_pages)
		return;
	switch ((long)kind) {
	case EXACT_MISS_BEGINS:
		miss_begin(&guest(struct exact_miss, address));
		break;
	case EXACT_MISS_ENDS:
		miss_end();
		break;
	case EXACT_PAGE_EVICTED:
		now.thread->miss.victim =
			guest(u64, address) & EXACT_ENTRY_DIRTY ? DIRTY_VICTIM : CLEAN_VICTIM;
		break;
	case EXACT_LINE_FILLED:
		note_fill(&guest(struct exact_line, address));
		break;
	case EXACT_LINE_READ:
	case EXACT_LINE_WRITTEN:
		if ((page = table_get(&frames,
				      guest(struct exact_line, address).data - layout.direct_map,
				      0)))
			refer(page, (long)kind == EXACT_LINE_WRITTEN, true);
		break;
	case EXACT_COUNTS_STOP:
	case EXACT_COUNTS_START:
		counts_misses = (long)kind == EXACT_COUNTS_START;
		turn_end();
		pages_put_record(PAGE_COUNTS, counts_misses ? COUNTS_START : COUNTS_STOP);
		break;
	case EXACT_COUNTS_RESET:
		turn_end();
		pages_put_record(PAGE_COUNTS, COUNTS_RESET);
		misses_reset();
		objects_reset();
		break;
	case EXACT_MARKER:
		objects_begin_phase(guest_string(address, LONGEST_MARKER));
		break;
	case EXACT_FUTEX_WAITS:
		now.thread->recorded.waits_for_lock = now.thread->recorded.wants_lock;
		break;
	case EXACT_THREAD_WOKEN:
		turn_wake(address);
		break;
	case EXACT_SPACE_WANTED ... EXACT_SPACE_UNLOCKED:
		turn_lock_space((long)kind);
		break;
	case EXACT_RANGE_CHANGES:
		change_range(&guest(struct exact_range, address));
	}
}
