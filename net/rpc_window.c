/* Gives out the window's pages, and keeps the record of those that are lent. */
#include <lego/mm.h>
#include <lego/rpc/window.h>
#include <lego/spinlock.h>

/* No machine has a hole in its RAM but the one below 4 GiB. */
#define LARGEST_HOLE (4ULL << 30)

struct rpc_window rpc_window;

static DEFINE_SPINLOCK(window_lock); /* guards `next`, and this chain through the free pages */
static void *first_free;

bool rpc_window_open_own(bool has_lines)
{
	u64 end = nr_total_pages() * PAGE_SIZE + LARGEST_HOLE;
	u64 *lent = rpc_window.lent ?: kzalloc(end / PAGE_SIZE / 8 + sizeof(*lent));

	rpc_window = (struct rpc_window){ phys_to_virt(0), PAGE_SIZE, has_lines ? end : 0, lent,
					  .lent_end = lent ? end : 0 };
	return lent;
}

void *rpc_window_carve(u64 size)
{
	void *memory = NULL;

	spin_lock(&window_lock);
	if (size <= rpc_window.limit - rpc_window.next) {
		memory = rpc_window.base + rpc_window.next;
		rpc_window.next += size;
	}
	spin_unlock(&window_lock);
	return memory;
}

static void *take_from_region(void)
{
	void *page;

	spin_lock(&window_lock);
	page = first_free;
	first_free = page ? *(void **)page : NULL;
	spin_unlock(&window_lock);
	return page ?: rpc_window_carve(PAGE_SIZE);
}

void *rpc_lend_page(void)
{
	void *page = rpc_window.is_region && rpc_window.lent ? take_from_region() : alloc_page();
	u64 number = rpc_place_of(page) / PAGE_SIZE;

	if (page && rpc_place_of(page) < rpc_window.lent_end)
		__atomic_fetch_or(&rpc_window.lent[number / 64], 1ULL << number % 64,
				  __ATOMIC_SEQ_CST);
	return page;
}

bool rpc_free_lent_page(void *page)
{
	u64 number = rpc_place_of(page) / PAGE_SIZE;

	if (!rpc_lent_page_at(rpc_place_of(page)))
		return false;
	__atomic_fetch_and(&rpc_window.lent[number / 64], ~(1ULL << number % 64), __ATOMIC_SEQ_CST);
	if (!rpc_window.is_region) {
		free_page(page);
		return true;
	}
	spin_lock(&window_lock);
	*(void **)page = first_free;
	first_free = page;
	spin_unlock(&window_lock);
	return true;
}
