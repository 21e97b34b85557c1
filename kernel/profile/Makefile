obj-y += bench.o bench_floor.o bench_overhead.o core.o marker.o partner.o
obj-$(CONFIG_PROFILING_BOOT) += boot.o
obj-$(CONFIG_PROFILING_KERNEL_HEATMAP) += heatmap.o
obj-$(CONFIG_PROFILING_LOCK_PROBES) += lock_probe.o
obj-$(CONFIG_PROFILING_LOCKS) += lockstat/
obj-$(CONFIG_PROFILING_POINTS) += point.o point_cost.o point_report.o
obj-$(CONFIG_PROFILING_SAMPLER) += sampler.o
obj-$(CONFIG_PROFILING_SAMPLING) += mpstat.o
