/* A bad link, for experiments and tests: seeded faults in a stream of frames. */
#ifndef LEGO_RPC_LINK_FAULTS_H
#define LEGO_RPC_LINK_FAULTS_H

#include <lego/rpc/ether.h>

enum link_fault {
	LINK_DROP,
	LINK_CORRUPT, /* one bit is flipped */
	LINK_REORDER, /* the frame is held until the next one has passed */
	LINK_DUPLICATE,
	LINK_FAULTS
};

typedef void link_deliver_t(void *context, const u8 *frame, u32 size);

/* Set `random`, the seed; zero the rest. */
struct link_faults {
	u64 random;
	u64 injected[LINK_FAULTS];
	u32 held_size;
	u8 held[ETHER_MAX_FRAME];
};

/* Each fault strikes on its own, with its chance in percent. `frame` may be changed. */
void link_faults_pass(struct link_faults *faults, const u64 *percent, u8 *frame, u32 size,
		      link_deliver_t *deliver, void *context);

#endif
