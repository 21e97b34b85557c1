obj-y += alias.o backing.o cache.o evict.o fault.o range.o space.o
obj-y += policy_fifo.o policy_lru.o policy_random.o
obj-$(CONFIG_PROFILING) += mapping_profile.o pcache_profile.o report_profile.o
obj-$(CONFIG_PCACHE_POLICY_HISTORY) += policy_history.o
