/* Fuzzes the request handlers that the kernel and lego-memd share, on a node that soon fills up. */
#include <lego/kit.h>
#include <lego/rpc/roce_rpc.h>
#include <serve.h>

#include "input.h"

#define PAGES 24
#define CLIENTS 2

void port_write_line(const char *line)
{
}

/* Mostly a well-formed message about a few pages that lie at the edges of the store's tables. */
static void fill_request(struct input *input, struct rpc_frame *frame)
{
	struct space_message *message = (void *)frame->payload;
	u8 shape = take(input, 1);

	frame->opcode = take(input, 1) % (RPC_FIRST_FREE_OPCODE + 2);
	if (shape % 4 == 0) {
		frame->length = shape % 8 ? take(input, 1) : take(input, 4);
		take_bytes(input, frame->payload, min(frame->length, 64U));
		roce_rpc_check_request(frame, frame->length + 12 + shape / 128);
		return;
	}
	frame->length = sizeof(*message) + (frame->opcode == RPC_PAGE_WRITE ? RPC_PAGE_SIZE : 0);
	message->space = shape / 4 % 2 * 64 + shape / 8 % 2;
	message->address = take(input, 1) << (12 + 9 * (shape / 16 % 4));
	message->pages = take(input, 1) << 9 * (shape / 64);
	message->destination = take(input, 1) << (12 + 9 * (shape % 4));
	if (frame->opcode != RPC_PAGES_READ && frame->opcode != RPC_PAGE_EXCHANGE)
		return;
	for (int i = 1; i <= (int)RPC_MAX_PAGES; i++)
		message[i] = *message;
	frame->length = take(input, 1) * sizeof(*message);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	return profile_kit_init();
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	static struct rpc_frame request, reply;
	struct input input = { bytes, size };

	serve_free_pages = PAGES;
	while (input.left) {
		int client = take(&input, 1) % CLIENTS;

		fill_request(&input, &request);
		serve_request(client, 1, &request, &reply);
		assert(reply.length <= RPC_MAX_PAYLOAD && reply.error < 256);
		assert(!reply.error || !reply.length);
	}
	for (int client = 0; client < CLIENTS; client++)
		serve_forget(client);
	assert(serve_free_pages == PAGES);
	return 0;
}
