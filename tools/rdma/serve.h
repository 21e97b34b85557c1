/* lego-memd's answers to requests. Nothing here touches RDMA, so it can be fuzzed. */
#ifndef TOOLS_RDMA_SERVE_H
#define TOOLS_RDMA_SERVE_H

#include <store_host.h>

/* The pages that may still be taken, the store's own tables included. */
extern u64 serve_free_pages;

/* Takes any frame, and fills in all of the reply but its id. */
void serve_request(int client, u32 node, const struct rpc_frame *request, struct rpc_frame *reply);

/* Frees all that the client holds, and returns how many pages that was. */
u64 serve_forget(int client);

#endif
