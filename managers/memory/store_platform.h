/* What the store needs from the kernel: pages and a lock. */
#ifndef MANAGERS_MEMORY_STORE_PLATFORM_H
#define MANAGERS_MEMORY_STORE_PLATFORM_H

#include <asm/copy_page.h>
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/rpc/window.h>
#include <lego/smp.h>
#include <lego/spinlock.h>

/* Left to the kernel, so that a full node can still run commands and report. */
#define STORE_RESERVED_PAGES 1024

/* A memory node serves one processor at a time. Simulated nodes each pass for a client. */
#define STORE_CLIENTS (IS_ENABLED(CONFIG_SIMULATION) ? MAX_MEMORY_NODES : 1)
#define store_client(request) (simulated() ? this_cpu_read(cpu_node) - 1 : 0)

/* All zeros is unlocked. */
typedef spinlock_t store_lock_t;

#define store_alloc kmalloc
#define store_free kfree
#define store_lock spin_lock
#define store_unlock spin_unlock
#define store_copy_page copy_page
#define store_line_at rpc_line_at
#define store_place_of(page) (rpc_lent_page_at(rpc_place_of(page)) ? rpc_place_of(page) : 0)

/* Atomic. Each node's pages, with the tables that find them. */
extern u64 store_pages_held[STORE_CLIENTS];

static inline void *store_alloc_page(bool lent)
{
	u64 *held = &store_pages_held[store_client(NULL)];
	void *page = NULL;

	if (__atomic_add_fetch(held, 1, __ATOMIC_RELAXED) <= this_node.memory_limit / PAGE_SIZE &&
	    nr_free_pages() > STORE_RESERVED_PAGES)
		page = lent ? rpc_lend_page() : alloc_page();
	if (!page)
		__atomic_fetch_sub(held, 1, __ATOMIC_RELAXED);
	return page;
}

static inline void store_free_page(void *page)
{
	if (!rpc_free_lent_page(page))
		free_page(page);
	__atomic_fetch_sub(&store_pages_held[store_client(NULL)], 1, __ATOMIC_RELAXED);
}

#endif
