/* Two ends of a connection on a seeded lossy link, with a clock that the test moves. */
#ifndef TESTS_UNIT_ROCE_LINK_H
#define TESTS_UNIT_ROCE_LINK_H

#include <lego/rpc/link_faults.h>
#include <lego/rpc/roce_qp.h>
#include <lib/crc32.h>

#define TICKS_PER_MS 1000
#define PEER_TIMEOUT_MS 5000
#define FRAMES_IN_FLIGHT 80 /* less than the window, so that a full card is tried too */
#define REGION_SIZE 40000
#define REGION_ADDRESS 0x7f0000001000ULL
#define REGION_KEY 0x1234

struct end {
	struct roce_qp qp;
	struct link_faults faults;
	u8 outgoing[ETHER_MAX_FRAME], memory[REGION_SIZE];
	struct {
		u32 size;
		u8 bytes[ETHER_MAX_FRAME];
	} inbox[FRAMES_IN_FLIGHT];
	int nr_frames;
	u64 completed, arrived;
	struct roce_arrival arrival;
};

static struct end ends[2];
static u64 now, fault_percent[LINK_FAULTS];
static void (*on_arrival)(struct end *end);

static inline struct end *peer_of(const void *end)
{
	return &ends[end == ends];
}

static inline u8 *begin_frame(struct roce_qp *qp)
{
	return peer_of(qp)->nr_frames < FRAMES_IN_FLIGHT ? ((struct end *)qp)->outgoing : NULL;
}

static inline void enqueue(void *context, const u8 *frame, u32 size)
{
	struct end *end = context;

	if (end->nr_frames < FRAMES_IN_FLIGHT) {
		end->inbox[end->nr_frames].size = size;
		memcpy(end->inbox[end->nr_frames++].bytes, frame, size);
	}
}

static inline void send_frame(struct roce_qp *qp, u8 *frame, u32 size)
{
	link_faults_pass(&((struct end *)qp)->faults, fault_percent, frame, size, enqueue,
			 peer_of(qp));
}

static inline void completed(struct roce_qp *qp, const struct roce_work *work)
{
	((struct end *)qp)->completed++;
}

static inline void arrived(struct roce_qp *qp, const struct roce_arrival *arrival)
{
	struct end *end = (struct end *)qp;

	end->arrival = *arrival;
	if (on_arrival)
		on_arrival(end);
	end->arrived++;
}

static inline void connect_ends(u32 mtu, u32 first_psn, u64 seed)
{
	static const struct roce_owner owner = { begin_frame, send_frame, completed, arrived };

	crc32_init();
	memset(fault_percent, 0, sizeof(fault_percent));
	on_arrival = NULL;
	now = 1;
	for (int i = 0; i < 2; i++) {
		struct end *end = &ends[i];

		memset(end->memory, 0, sizeof(end->memory));
		end->nr_frames = end->completed = end->arrived = 0;
		end->faults = (struct link_faults){ .random = seed + i };
		end->qp = (struct roce_qp){
			.owner = &owner,
			.local = { { { 2, 0, 0, 0, 0, i } }, ROCE_PORT, 0xc0000201 + i },
			.remote = { { { 2, 0, 0, 0, 0, !i } }, ROCE_PORT, 0xc0000201 + !i },
			.mtu = mtu,
			.ticks_per_ms = TICKS_PER_MS,
			.peer_timeout_ms = PEER_TIMEOUT_MS,
			.regions = { { end->memory, REGION_ADDRESS, REGION_SIZE, REGION_KEY,
				       ROCE_MAY_READ | ROCE_MAY_WRITE, NULL } },
		};
		roce_start(&end->qp, first_psn, first_psn);
	}
}

static inline void take_frame(struct end *end, const u8 *frame, u32 size)
{
	struct roce_packet packet;
	struct datagram datagram;

	if (ether_parse(&end->qp.local, frame, size, &datagram) == FRAME_UDP &&
	    roce_parse(&datagram, &packet) == ROCE_PACKET_GOOD)
		roce_receive(&end->qp, &packet, now);
}

/* One exchange. With nothing on the link, the clock jumps. False once nothing more can happen. */
static inline bool step(void)
{
	u64 deadline;

	for (struct end *end = ends; end < ends + 2; end++) {
		for (int i = 0; i < end->nr_frames; i++)
			take_frame(end, end->inbox[i].bytes, end->inbox[i].size);
		end->nr_frames = 0;
		roce_progress(&end->qp, now);
	}
	now += TICKS_PER_MS / 20;
	if (ends[0].nr_frames || ends[1].nr_frames)
		return true;
	deadline = min(roce_deadline(&ends[0].qp), roce_deadline(&ends[1].qp));
	if (deadline != ROCE_NEVER)
		now = max(now, deadline);
	return deadline != ROCE_NEVER;
}

#endif
