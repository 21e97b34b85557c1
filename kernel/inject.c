#include <lego/inject.h>
#include <lego/param.h>

u64 inject_tlb_flush_ns, inject_rpc_handler_ns, inject_pcache_lock_ns;

DEFINE_PARAM(inject_tlb_flush, "inject.tlb_flush_ns", &inject_tlb_flush_ns, 0, NSEC_PER_MSEC,
	     "delay injected in every TLB shootdown");
DEFINE_PARAM(inject_rpc_handler, "inject.rpc_handler_ns", &inject_rpc_handler_ns, 0, NSEC_PER_MSEC,
	     "delay injected in every RPC handler");
DEFINE_PARAM(inject_pcache_lock, "inject.pcache_lock_ns", &inject_pcache_lock_ns, 0, NSEC_PER_MSEC,
	     "delay injected under the set's lock in every miss");
