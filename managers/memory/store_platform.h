/* What the store needs from the kernel: pages, a lock, and profile points. */
#ifndef MANAGERS_MEMORY_STORE_PLATFORM_H
#define MANAGERS_MEMORY_STORE_PLATFORM_H

#include <lego/mm.h>
#include <lego/node.h>
#include <lego/profile.h>
#include <lego/smp.h>
#include <lego/spinlock.h>

/* Left to the kernel, so that a full node can still run commands and report. */
#define STORE_RESERVED_PAGES 1024

/* A memory node serves one processor at a time. Simulated nodes each pass for a client. */
#define STORE_CLIENTS (IS_ENABLED(CONFIG_SIMULATION) ? MAX_MEMORY_NODES : 1)
#define store_client(request) (simulated() ? this_cpu_read(cpu_node) - 1 : 0)

/* All zeros is unlocked. */
typedef spinlock_t store_lock_t;

#define store_lock spin_lock
#define store_unlock spin_unlock
#define store_free_page free_page

static inline void *store_alloc_page(void)
{
	return nr_free_pages() > STORE_RESERVED_PAGES ? alloc_page() : NULL;
}

#endif
