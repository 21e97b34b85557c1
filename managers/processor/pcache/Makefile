obj-y += alias.o backing.o cache.o evict.o fault.o frame.o range.o set_queue.o space.o victim.o
obj-y += policy_fifo.o policy_lru.o policy_random.o
obj-y += prefetch.o prefetch_next.o prefetch_stride.o
obj-$(CONFIG_PROFILING) += mapping_profile.o pcache_profile.o phase_profile.o report_profile.o
obj-$(CONFIG_PCACHE_POLICY_HISTORY) += policy_history.o
