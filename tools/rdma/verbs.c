#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include <lib/big_endian.h>

#include "tool.h"
#include "verbs.h"

#define SEND_QUEUE 512
#define SIGNAL_EVERY 16
#define WANTED_INLINE 64
#define RETRIES 6 /* Soft-RoCE takes 7 to mean for ever */
#define RNR_RETRY_FOR_EVER 7
#define RNR_TIMER_CODE 12
#define MAX_GIDS 256

#define HOW_TO_MAKE_ONE \
	"without a RoCE card, make one with `modprobe rdma_rxe; rdma link add rxe0 type rxe netdev eth0`"

static const u8 ipv4_gid_prefix[12] = { [10] = 0xff, [11] = 0xff };

u64 random_number(void)
{
	u64 number;

	if (getrandom(&number, sizeof(number), GRND_INSECURE) != sizeof(number))
		number = now_ns() * 0x9e3779b97f4a7c15ULL;
	return number;
}

static struct ibv_device **list_devices(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	if (!list || !*list)
		die(EXIT_FAILED, "there is no RDMA device; " HOW_TO_MAKE_ONE);
	return list;
}

void device_require_any(void)
{
	ibv_free_device_list(list_devices());
}

static bool find_address(struct device *device, u8 port)
{
	struct ibv_port_attr state;

	if (ibv_query_port(device->context, port, &state) || state.state != IBV_PORT_ACTIVE)
		return false;
	for (int index = 0; index < min(state.gid_tbl_len, MAX_GIDS); index++) {
		struct ibv_gid_entry entry;

		if (ibv_query_gid_ex(device->context, port, index, &entry, 0) ||
		    entry.gid_type != IBV_GID_TYPE_ROCE_V2 ||
		    memcmp(entry.gid.raw, ipv4_gid_prefix, sizeof(ipv4_gid_prefix)) ||
		    (device->ip && device->ip != get_be32(entry.gid.raw + 12)))
			continue;
		device->ip = get_be32(entry.gid.raw + 12);
		device->mtu = min(device->mtu, 128U << state.active_mtu);
		device->port = port;
		device->gid_index = index;
		return true;
	}
	return false;
}

static bool try_device(struct device *device, struct ibv_device *candidate)
{
	struct ibv_device_attr limits;

	device->context = ibv_open_device(candidate);
	if (!device->context)
		return false;
	snprintf(device->name, sizeof(device->name), "%s", ibv_get_device_name(candidate));
	if (!ibv_query_device(device->context, &limits))
		for (int port = 1; port <= limits.phys_port_cnt; port++)
			if (find_address(device, port))
				return true;
	ibv_close_device(device->context);
	return false;
}

void device_open(struct device *device)
{
	struct ibv_device **list = list_devices(), **candidate = list;

	while (*candidate && !try_device(device, *candidate))
		candidate++;
	if (!*candidate && device->ip)
		die(EXIT_FAILED,
		    "no active RoCEv2 device has the address " IP_FORMAT "; " HOW_TO_MAKE_ONE,
		    IP_ARGS(device->ip));
	if (!*candidate)
		die(EXIT_FAILED, "no active RoCEv2 device has an IPv4 address; " HOW_TO_MAKE_ONE);
	ibv_free_device_list(list);
	device->domain = ibv_alloc_pd(device->context);
	device->channel = ibv_create_comp_channel(device->context);
	if (!device->domain || !device->channel)
		die(EXIT_FAILED, "cannot use %s: %m", device->name);
}

static struct ibv_mr *new_region(struct device *device, size_t size, unsigned int rights)
{
	void *memory = aligned_alloc(RPC_PAGE_SIZE, ALIGN(size, RPC_PAGE_SIZE));
	struct ibv_mr *region = NULL;

	if (memory)
		region = ibv_reg_mr(device->domain, memset(memory, 0, size), size,
				    IBV_ACCESS_LOCAL_WRITE | rights);
	if (!region)
		free(memory);
	return region;
}

static void free_region(struct ibv_mr *region)
{
	void *memory = region ? region->addr : NULL;

	if (region)
		ibv_dereg_mr(region);
	free(memory);
}

const char *endpoint_open(struct endpoint *self, struct device *device, struct roce_setup own)
{
	unsigned int remote = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
	struct ibv_qp_init_attr wanted = {
		.qp_type = IBV_QPT_RC, .cap = { SEND_QUEUE, MAX_RECEIVES, 1, 1, WANTED_INLINE }
	};
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT,
				    .port_num = device->port,
				    .qp_access_flags = remote };

	*self = (struct endpoint){ .device = device, .own = own };
	self->incoming = new_region(device, RPC_SLOTS * FRAME_STRIDE, IBV_ACCESS_REMOTE_WRITE);
	self->outgoing = new_region(device, RPC_SLOTS * FRAME_STRIDE, 0);
	self->scratch = new_region(device, ROCE_SCRATCH_SIZE, remote);
	if (!self->incoming || !self->outgoing || !self->scratch)
		return "cannot lock 5 MiB of memory: raise `ulimit -l`";
	self->completions = wanted.send_cq = wanted.recv_cq =
		ibv_create_cq(device->context, SEND_QUEUE + MAX_RECEIVES, NULL, device->channel, 0);
	if (!self->completions)
		return "the device gives no completion queue";
	self->qp = ibv_create_qp(device->domain, &wanted);
	if (!self->qp) {
		wanted.cap.max_inline_data = 0;
		self->qp = ibv_create_qp(device->domain, &wanted);
	}
	if (!self->qp ||
	    ibv_modify_qp(self->qp, &init,
			  IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS))
		return "the device gives no queue pair";
	for (u32 i = 0; i < device->receives; i++)
		if (!endpoint_post_receive(self))
			return "the device takes no receives";
	self->inline_limit = wanted.cap.max_inline_data;
	self->own.qpn = self->qp->qp_num;
	self->own.first_psn = random_number() & ROCE_PSN_MASK;
	self->own.mtu = device->mtu;
	self->own.row_address = (uintptr_t)self->incoming->addr;
	self->own.row_key = self->incoming->rkey;
	self->own.scratch_address = (uintptr_t)self->scratch->addr;
	self->own.scratch_key = self->scratch->rkey;
	self->own.frame_stride = FRAME_STRIDE;
	return NULL;
}

/* Each try waits 4.096 us times two to this power. */
static u8 timeout_code(u32 seconds)
{
	u8 code = 1;

	while ((RETRIES + 1) * (4096ULL << (code + 1)) <= seconds * NSEC_PER_SEC)
		code++;
	return code;
}

const char *endpoint_connect(struct endpoint *self, u32 peer_ip, const struct roce_setup *peer)
{
	u32 mtu = min(self->own.mtu, peer->mtu);
	struct ibv_qp_attr state = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = __builtin_ctz(mtu / 128),
		.dest_qp_num = peer->qpn,
		.rq_psn = peer->first_psn,
		.sq_psn = self->own.first_psn,
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = RNR_TIMER_CODE,
		.timeout = timeout_code(self->device->timeout_seconds),
		.retry_cnt = RETRIES,
		.rnr_retry = RNR_RETRY_FOR_EVER,
		.ah_attr = { .is_global = 1,
			     .port_num = self->device->port,
			     .grh = { .sgid_index = self->device->gid_index, .hop_limit = 64 } },
	};

	self->peer = *peer;
	self->own.mtu = mtu;
	memcpy(state.ah_attr.grh.dgid.raw, ipv4_gid_prefix, sizeof(ipv4_gid_prefix));
	put_be32(state.ah_attr.grh.dgid.raw + 12, peer_ip);
	if (ibv_modify_qp(self->qp, &state,
			  IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				  IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER))
		return "the device finds no way to the peer: does it answer ARP?";
	state.qp_state = IBV_QPS_RTS;
	if (ibv_modify_qp(self->qp, &state,
			  IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				  IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC))
		return "the device refuses to start the queue pair";
	return NULL;
}

void endpoint_close(struct endpoint *self)
{
	if (self->qp)
		ibv_destroy_qp(self->qp);
	if (self->completions)
		ibv_destroy_cq(self->completions);
	free_region(self->incoming);
	free_region(self->outgoing);
	free_region(self->scratch);
	*self = (struct endpoint){ 0 };
}

bool endpoint_post_receive(struct endpoint *self)
{
	struct ibv_sge room = { (uintptr_t)self->scratch->addr, ROCE_SCRATCH_SIZE,
				self->scratch->lkey };
	struct ibv_recv_wr receive = { .sg_list = &room, .num_sge = 1 }, *refused;

	return !ibv_post_recv(self->qp, &receive, &refused);
}

static bool post(struct endpoint *self, struct ibv_send_wr *work, void *bytes, u32 length)
{
	struct ibv_sge piece = { (uintptr_t)bytes, length, self->outgoing->lkey };
	struct ibv_send_wr *refused;

	work->sg_list = &piece;
	work->num_sge = !!length;
	return !ibv_post_send(self->qp, work, &refused);
}

bool endpoint_send_frame(struct endpoint *self, int slot, bool is_reply)
{
	struct rpc_frame *frame = frame_in(self->outgoing, slot);
	struct roce_extent extent = roce_rpc_extent(frame, frame->id, is_reply);
	struct ibv_send_wr work = {
		.opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
		.imm_data = htonl(extent.immediate),
		.wr.rdma = { self->peer.row_address + (u64)slot * self->peer.frame_stride +
				     extent.offset,
			     self->peer.row_key },
	};

	/* A completion now and then is enough to empty the send queue. */
	if (__atomic_add_fetch(&self->posted, 1, __ATOMIC_RELAXED) % SIGNAL_EVERY == 0)
		work.send_flags |= IBV_SEND_SIGNALED;
	if (extent.length && extent.length <= self->inline_limit)
		work.send_flags |= IBV_SEND_INLINE;
	return post(self, &work, (char *)frame + extent.offset, extent.length);
}

bool endpoint_post(struct endpoint *self, enum ibv_wr_opcode opcode, u32 length, u64 address,
		   u32 key, u64 id)
{
	struct ibv_send_wr work = { .wr_id = id,
				    .opcode = opcode,
				    .send_flags = IBV_SEND_SIGNALED,
				    .wr.rdma = { address, key } };

	return post(self, &work, self->outgoing->addr, length);
}

const char *completion_text(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_RETRY_EXC_ERR:
		return "acknowledges nothing: the link is cut, or it is down";
	case IBV_WC_REM_ACCESS_ERR:
		return "refused a key or a range";
	case IBV_WC_REM_INV_REQ_ERR:
		return "refused a request as invalid";
	default:
		return "has a broken connection: the device has closed it";
	}
}
