/* An address space is a four-level radix tree, so a page costs the same to find at any size. */
#include <lego/report.h>
#include <lib/math.h>
#include <lib/string.h>

#include "store.h"

#ifdef __KERNEL__
#include "store_platform.h"
#else
#include <store_host.h>
#endif

#define FANOUT_BITS 9
#define FANOUT (1U << FANOUT_BITS)
#define TOP_SHIFT (3 * FANOUT_BITS)
#define PAGES_IN_SPACE (1ULL << (TOP_SHIFT + FANOUT_BITS))

/* A space's number, modulo RPC_MAX_SPACES, is its index. The lock guards the rest. */
struct space {
	store_lock_t lock;
	u64 number; /* 0 while free */
	void *root;
} __aligned(64);

/* Stands, with its lowest bit set, for a page that several spaces have. */
struct shared_page {
	void *data;
	u64 refs; /* atomic */
};

/* A range of pages to free, to move or to share. */
struct sweep {
	struct space *space;
	u64 first, end;
	u64 distance;	     /* to move by, modulo 2^64 */
	struct space *clone; /* to share with */
	enum {
		FREE_PAGES,
		PREPARE_MOVE,
		MOVE_PAGES,
		SHARE_PAGES
	} action;
	bool out_of_memory;
};

static struct space spaces[STORE_CLIENTS][RPC_MAX_SPACES];
static struct store_usage usage; /* atomic */

struct store_usage store_usage(void)
{
	return usage;
}

static void count_pages(s64 change)
{
	count_with_peak(&usage.pages, &usage.peak_pages, change);
}

static __always_inline bool range_is_valid(u64 address, u64 pages)
{
	return address % RPC_PAGE_SIZE == 0 && pages <= PAGES_IN_SPACE &&
	       address / RPC_PAGE_SIZE + pages <= PAGES_IN_SPACE;
}

/* Copies the message out of the caller's reach, checks it, and locks its space. */
static __always_inline int open_space(const struct rpc_request *request, u32 extra_length,
				      bool is_page, struct space_message *message,
				      struct space **space)
{
	if (request->length != sizeof(*message) + extra_length)
		return -EINVAL;
	*message = *(const struct space_message *)request->data;
	barrier();
	if (!message->space ||
	    !range_is_valid(message->address, is_page ? 1 : max(message->pages, 1ULL)))
		return -EINVAL;
	*space = &spaces[store_client(request)][message->space % RPC_MAX_SPACES];
	store_lock(&(*space)->lock);
	if ((*space)->number == message->space)
		return 0;
	store_unlock(&(*space)->lock);
	return -ESRCH;
}

/* The pointer to a page, or NULL if a table on the way is missing and cannot or may not be made. */
static __always_inline void **find_page(struct space *space, u64 page, bool create)
{
	void **link = &space->root;

#pragma GCC unroll 4
	for (int shift = TOP_SHIFT; shift >= 0; shift -= FANOUT_BITS) {
		if (unlikely(!*link)) {
			if (!create || !(*link = store_alloc_page(false)))
				return NULL;
			memset(*link, 0, RPC_PAGE_SIZE);
		}
		link = (void **)*link + (page >> shift) % FANOUT;
	}
	return link;
}

static __always_inline struct shared_page *as_shared(void *link)
{
	return unlikely((unsigned long)link & 1) ? (struct shared_page *)((char *)link - 1) : NULL;
}

static void put_page(void *link)
{
	struct shared_page *shared = as_shared(link);

	if (shared && __atomic_sub_fetch(&shared->refs, 1, __ATOMIC_ACQ_REL))
		return;
	store_free_page(shared ? shared->data : link);
	store_free(shared);
	count_pages(-1);
}

static bool share_page(void **link, void **copy)
{
	struct shared_page *shared = as_shared(*link);

	if (!shared) {
		shared = store_alloc(sizeof(*shared));
		if (!shared)
			return false;
		*shared = (struct shared_page){ *link, 1 };
		*link = (char *)shared + 1;
	}
	__atomic_fetch_add(&shared->refs, 1, __ATOMIC_RELAXED);
	*copy = *link;
	return true;
}

/* A page of the space's own, whose bytes are all about to be written. */
static noinline void *own_page(void **link, bool lent)
{
	struct shared_page *shared = as_shared(*link);
	void *page;

	if (shared && __atomic_load_n(&shared->refs, __ATOMIC_ACQUIRE) == 1) {
		*link = shared->data;
		store_free(shared);
		return *link;
	}
	page = store_alloc_page(lent);
	if (!page)
		return NULL;
	if (shared)
		put_page(*link);
	count_pages(1);
	return *link = page;
}

static void sweep_page(struct sweep *sweep, void **link, u64 page)
{
	void **destination;

	if (sweep->action == FREE_PAGES) {
		put_page(*link);
		*link = NULL;
		return;
	}
	destination = find_page(sweep->clone ?: sweep->space, page + sweep->distance, true);
	sweep->out_of_memory |= !destination || (sweep->clone && !share_page(link, destination));
	if (destination && sweep->action == MOVE_PAGES) {
		*destination = *link;
		*link = NULL;
	}
}

/* Visits only tables that exist, and when freeing, frees those that end up empty. */
static void sweep_table(struct sweep *sweep, void **link, u64 first_page, int shift)
{
	void **table = *link;
	bool empty = true;

	for (u64 i = 0; table && i < FANOUT; i++) {
		u64 page = first_page + (i << shift);

		if (table[i] && page < sweep->end && page + (1ULL << shift) > sweep->first) {
			if (shift)
				sweep_table(sweep, &table[i], page, shift - FANOUT_BITS);
			else
				sweep_page(sweep, &table[i], page);
		}
		empty &= !table[i];
	}
	if (table && empty && sweep->action == FREE_PAGES) {
		store_free_page(table);
		*link = NULL;
	}
}

static void free_range(struct space *space, u64 first, u64 pages)
{
	struct sweep sweep = {
		.space = space, .first = first, .end = first + pages, .action = FREE_PAGES
	};

	sweep_table(&sweep, &space->root, 0, TOP_SHIFT);
}

static int create_space(struct space *space, u64 number, void *root)
{
	bool taken;

	store_lock(&space->lock);
	taken = space->number;
	if (!taken) {
		space->number = number;
		space->root = root;
		__atomic_fetch_add(&usage.spaces, 1, __ATOMIC_RELAXED);
	}
	store_unlock(&space->lock);
	return taken ? -EBUSY : 0;
}

int store_create_space(const struct rpc_request *request)
{
	u64 number = request->length == sizeof(struct space_message) ?
			     READ_ONCE(((const struct space_message *)request->data)->space) :
			     0;

	return number ? create_space(&spaces[store_client(request)][number % RPC_MAX_SPACES],
				     number, NULL) :
			-EINVAL;
}

/* The copy is made aside, so that no two spaces are ever locked at once. */
int store_clone_space(const struct rpc_request *request)
{
	struct space clone = { .root = NULL };
	struct sweep sweep = { .end = PAGES_IN_SPACE, .clone = &clone, .action = SHARE_PAGES };
	struct space_message message;
	int error = open_space(request, 0, false, &message, &sweep.space);

	if (error)
		return error;
	sweep_table(&sweep, &sweep.space->root, 0, TOP_SHIFT);
	store_unlock(&sweep.space->lock);
	if (!message.destination || sweep.out_of_memory)
		error = message.destination ? -ENOMEM : -EINVAL;
	else
		error = create_space(
			&spaces[store_client(request)][message.destination % RPC_MAX_SPACES],
			message.destination, clone.root);
	if (error)
		free_range(&clone, 0, PAGES_IN_SPACE);
	return error;
}

int store_tell_usage(const struct rpc_request *request)
{
	*(u64 *)request->reply = READ_ONCE(usage.pages);
	return sizeof(u64);
}

static void destroy_space(struct space *space)
{
	free_range(space, 0, PAGES_IN_SPACE);
	space->number = 0;
	__atomic_fetch_sub(&usage.spaces, 1, __ATOMIC_RELAXED);
}

void store_forget_client(int client)
{
	for (int i = 0; i < RPC_MAX_SPACES; i++) {
		struct space *space = &spaces[client][i];

		store_lock(&space->lock);
		if (space->number)
			destroy_space(space);
		store_unlock(&space->lock);
	}
}

int store_destroy_space(const struct rpc_request *request)
{
	struct space_message message;
	struct space *space;
	int error = open_space(request, 0, false, &message, &space);

	if (error)
		return error;
	destroy_space(space);
	store_unlock(&space->lock);
	return 0;
}

int store_read_page(const struct rpc_request *request)
{
	struct space_message message;
	struct space *space;
	int result = open_space(request, 0, true, &message, &space);
	void **link, *to;

	if (result)
		return result;
	link = find_page(space, message.address / RPC_PAGE_SIZE, false);
	to = message.line ? store_line_at(message.line) : request->reply;
	if (unlikely(!to || !link || !*link)) {
		store_unlock(&space->lock);
		return to ? -ENOENT : -EFAULT;
	}
	store_copy_page(to, as_shared(*link) ? as_shared(*link)->data : *link);
	store_unlock(&space->lock);
	return message.line ? 0 : RPC_PAGE_SIZE;
}

int store_write_page(const struct rpc_request *request)
{
	bool has_page = request->length != sizeof(struct space_message), lends;
	struct space_message message;
	struct space *space;
	int result = open_space(request, has_page ? RPC_PAGE_SIZE : 0, true, &message, &space);
	const void *from;
	void **link;

	if (result)
		return result;
	lends = message.line & RPC_LEND_PAGE;
	from = has_page ? (const char *)request->data + sizeof(message) :
			  store_line_at(message.line & ~RPC_LEND_PAGE);
	link = from ? find_page(space, message.address / RPC_PAGE_SIZE, true) : NULL;
	if (link && ((*link && !as_shared(*link)) || own_page(link, lends))) {
		store_copy_page(*link, from);
		if (lends)
			*(u64 *)request->reply = store_place_of(*link);
		result = lends ? sizeof(u64) : 0;
	} else {
		result = from ? -ENOMEM : -EINVAL;
	}
	store_unlock(&space->lock);
	return result;
}

/* Serves a part of a request, whose reply follows `replied` bytes. Gives the new length. */
static int serve_part(const struct rpc_request *request, rpc_handler_t *handle, u32 offset,
		      u32 length, int replied)
{
	struct rpc_request part = *request;
	int result;

	part.data = (const char *)request->data + offset;
	part.length = length;
	part.reply = (char *)request->reply + replied;
	result = handle(&part);
	return result < 0 ? result : replied + result;
}

int store_read_pages(const struct rpc_request *request)
{
	u32 size = sizeof(struct space_message);
	int result = request->length % size || request->length > RPC_MAX_PAGES * size ? -EINVAL : 0;

	for (u32 offset = 0; result >= 0 && offset < request->length; offset += size)
		result = serve_part(request, store_read_page, offset, size, result);
	return result;
}

int store_exchange_page(const struct rpc_request *request)
{
	u32 size = sizeof(struct space_message);
	int result =
		request->length < size ? -EINVAL : serve_part(request, store_read_page, 0, size, 0);

	return result < 0 ?
		       result :
		       serve_part(request, store_write_page, size, request->length - size, result);
}

int store_discard_range(const struct rpc_request *request)
{
	struct space_message message;
	struct space *space;
	int error = open_space(request, 0, false, &message, &space);

	if (error)
		return error;
	free_range(space, message.address / RPC_PAGE_SIZE, message.pages);
	store_unlock(&space->lock);
	return 0;
}

/* Replaces what the destination held. If memory runs out, the source stays as it was. */
static int move_range(struct space *space, u64 from, u64 to, u64 pages)
{
	struct sweep sweep = { space, from, from + pages, to - from, NULL, PREPARE_MOVE, false };

	if (from < to + pages && to < from + pages)
		return -EINVAL;
	free_range(space, to, pages);
	sweep_table(&sweep, &space->root, 0, TOP_SHIFT);
	if (sweep.out_of_memory)
		return -ENOMEM;
	sweep.action = MOVE_PAGES;
	sweep_table(&sweep, &space->root, 0, TOP_SHIFT);
	free_range(space, from, pages);
	return 0;
}

int store_move_range(const struct rpc_request *request)
{
	struct space_message message;
	struct space *space;
	int error = open_space(request, 0, false, &message, &space);

	if (error)
		return error;
	error = range_is_valid(message.destination, message.pages) ?
			move_range(space, message.address / RPC_PAGE_SIZE,
				   message.destination / RPC_PAGE_SIZE, message.pages) :
			-EINVAL;
	store_unlock(&space->lock);
	return error;
}

int store_show(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "n", 0 } };
	struct store_usage usage = store_usage();
	struct report report;

	table_begin(&report, out, "store", "what this memory node holds", 16, columns);
	table_row(&report, "spaces", usage.spaces);
	table_row(&report, "pages", usage.pages);
	table_row(&report, "peak_pages", usage.peak_pages);
	table_rule(&report);
	report_end(&report);
	return 0;
}
