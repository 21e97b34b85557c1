/* What managers/memory/store.c needs from lego-memd, which has one thread and several clients. */
#ifndef TOOLS_RDMA_STORE_HOST_H
#define TOOLS_RDMA_STORE_HOST_H

#include <stdlib.h>

#include <lego/profile.h>
#include <lego/rpc/wire.h>

#define STORE_CLIENTS 16

struct client_request {
	struct rpc_request request;
	int client;
};

#define store_client(asked) container_of(asked, struct client_request, request)->client

typedef char store_lock_t;

#define store_lock(lock) ((void)(lock))
#define store_unlock(lock) ((void)(lock))

void *store_alloc_page(void);
void store_free_page(void *page);

#define store_alloc malloc
#define store_free free

#endif
