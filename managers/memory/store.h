/*
 * The memory manager's address spaces and pages, and the requests that act on them. This code
 * needs only store_platform.h, so it can serve from a Linux program as well as from the kernel.
 */
#ifndef MANAGERS_MEMORY_STORE_H
#define MANAGERS_MEMORY_STORE_H

#include <lego/rpc/wire.h>

/* Each checks its request in full, and may run beside any other. */
rpc_handler_t store_create_space, store_clone_space, store_destroy_space, store_tell_usage;
rpc_handler_t store_read_page, store_write_page, store_read_pages, store_exchange_page;
rpc_handler_t store_discard_range, store_move_range;

/* Each client has its own spaces. This frees them all. */
void store_forget_client(int client);

struct store_usage {
	u64 spaces, pages, peak_pages;
};

struct store_usage store_usage(void);

/* The table /sys/store. */
struct output;
int store_show(struct output *out, const char *unused);

#endif
