#include <lego/rpc/roce_packet.h>
#include <lego/rpc/roce_rpc.h>
#include <lib/string.h>

#define REQUEST_AT offsetof(struct rpc_frame, opcode)
#define PAYLOAD_AT offsetof(struct rpc_frame, payload)
#define ERROR_SHIFT 24
#define ID_BITS ((1U << ERROR_SHIFT) - 1)
#define REQUEST_MARK 0x4c4c
#define FIRST_ORDINARY_QPN 2

struct roce_setup roce_setup_message(enum roce_setup_kind kind, u64 session)
{
	return (struct roce_setup){ .magic = ROCE_SETUP_MAGIC,
				    .version = ROCE_SETUP_VERSION,
				    .kind = kind,
				    .session = session };
}

static bool describes_an_end(const struct roce_setup *setup)
{
	return setup->qpn >= FIRST_ORDINARY_QPN && setup->qpn <= ROCE_QPN_MASK &&
	       setup->first_psn <= ROCE_PSN_MASK && setup->mtu >= ROCE_MIN_MTU &&
	       setup->mtu <= ROCE_MAX_MTU && !(setup->mtu & (setup->mtu - 1)) &&
	       setup->frame_stride >= sizeof(struct rpc_frame);
}

bool roce_setup_parse(const void *bytes, size_t size, struct roce_setup *setup)
{
	size_t common = offsetof(struct roce_setup, node);

	*setup = (struct roce_setup){ 0 };
	if (size < common)
		return false;
	memcpy(setup, bytes, common);
	if (setup->magic != ROCE_SETUP_MAGIC || !setup->session)
		return false;
	if (setup->version != ROCE_SETUP_VERSION)
		return setup->kind == ROCE_SETUP_CONNECT || setup->kind == ROCE_SETUP_INCOMPATIBLE;
	if (size != sizeof(*setup) || !setup->kind || setup->kind > ROCE_SETUP_CLOSED)
		return false;
	memcpy(setup, bytes, size);
	return setup->kind > ROCE_SETUP_ACCEPT || describes_an_end(setup);
}

struct roce_extent roce_rpc_extent(struct rpc_frame *frame, u32 id, bool is_reply)
{
	u32 length = min(frame->length, RPC_MAX_PAYLOAD);

	if (is_reply)
		return (struct roce_extent){ PAYLOAD_AT, length,
					     (id & ID_BITS) | (u32)frame->error << ERROR_SHIFT };
	/* Servers ignore this. Were it 0, Wireshark would take the opcode for an EtherType. */
	frame->error = REQUEST_MARK;
	return (struct roce_extent){ REQUEST_AT, PAYLOAD_AT - REQUEST_AT + length, id };
}

void roce_rpc_check_request(struct rpc_frame *frame, u32 written)
{
	if (written != PAYLOAD_AT - REQUEST_AT + (u64)frame->length)
		frame->length = U32_MAX;
}

bool roce_rpc_take_reply(struct rpc_frame *frame, const struct rpc_frame *request, u32 immediate,
			 u32 written)
{
	u32 id = READ_ONCE(request->id);

	if ((id ^ immediate) & ID_BITS || frame->id == id)
		return false;
	frame->opcode = request->opcode;
	frame->error = immediate >> ERROR_SHIFT;
	frame->length = written;
	__atomic_store_n(&frame->id, id, __ATOMIC_RELEASE);
	return true;
}
