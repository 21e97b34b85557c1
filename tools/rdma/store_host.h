/* What managers/memory/store.c needs from lego-memd, which has one thread and several clients. */
#ifndef TOOLS_RDMA_STORE_HOST_H
#define TOOLS_RDMA_STORE_HOST_H

#include <stdlib.h>

#include <lego/profile.h>
#include <lego/rpc/wire.h>

#define STORE_CLIENTS 16

#define store_client(request) (request)->client

/* It has no window. */
#define store_line_at(place) NULL
#define store_place_of(page) 0
#define store_copy_page(to, from) memcpy(to, from, RPC_PAGE_SIZE)

typedef char store_lock_t;

#define store_lock(lock) ((void)(lock))
#define store_unlock(lock) ((void)(lock))

void *store_alloc_page(bool lent);
void store_free_page(void *page);

#define store_alloc malloc
#define store_free free

#endif
