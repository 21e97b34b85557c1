/* lego-rpcbench's connection to a memory node. Whatever goes wrong ends the program. */
#ifndef TOOLS_RDMA_CLIENT_H
#define TOOLS_RDMA_CLIENT_H

#include "verbs.h"

extern struct endpoint connection;
extern u32 server_ip, server_node;

/* Opens the device that leads to the server. */
void client_open(struct device *device);

/* The connection is also closed at exit, so that the server frees what it holds at once. */
void client_connect(void);
void client_disconnect(void);

/* Returns the reply's length, or a negative error number. Each thread has a slot of its own. */
int client_call(int slot, u16 opcode, const void *request, u32 length, void *reply, u32 capacity);

/* Does endpoint_post(), and waits for its completion. */
enum ibv_wc_status client_operate(enum ibv_wr_opcode opcode, u32 length, u64 address, u32 key);

/* check.c: `--check`. */
void check_server(void);

#endif
