/* Delays that the inject.* parameters add to a path, to see whether a measurement finds them. */
#ifndef LEGO_INJECT_H
#define LEGO_INJECT_H

#include <lego/clock.h>

extern u64 inject_tlb_flush_ns, inject_rpc_handler_ns, inject_pcache_lock_ns;

#ifdef CONFIG_FAULT_INJECTION
static __always_inline void inject_delay(u64 ns)
{
	if (unlikely(ns))
		ndelay(ns);
}
#else
#define inject_delay(ns) ((void)0)
#endif

#endif
