/* How transports over shared memory avoid waking a peer that is polling anyway. */
#ifndef NET_WAKE_MASK_H
#define NET_WAKE_MASK_H

#include <asm/processor.h>

/* The slots for which one end of a link wants a wake-up. Atomic. */
struct wake_mask {
	u32 slots;
} __aligned(CACHE_LINE);

static inline void wake_mask_change(struct wake_mask *mask, u32 slots, bool wanted)
{
	if (wanted)
		__atomic_fetch_or(&mask->slots, slots, __ATOMIC_SEQ_CST);
	else
		__atomic_fetch_and(&mask->slots, ~slots, __ATOMIC_SEQ_CST);
}

/* Call after writing a frame. True if the peer has to be woken. A server needs one wake-up only. */
static __always_inline bool wake_mask_take(struct wake_mask *mask, int slot, bool peer_is_server)
{
	u32 bit = 1U << slot;

	smp_mb();
	return unlikely(READ_ONCE(mask->slots) & bit) &&
	       __atomic_fetch_and(&mask->slots, peer_is_server ? 0 : ~bit, __ATOMIC_SEQ_CST) & bit;
}

#endif
