# The kit's sources. $(call kit-sources,POINTS TRACE) lists those that these options need.

kit-own := src/arena.c src/bits.c src/defaults.c src/kit.c

kit-base := $(addprefix kernel/profile/core/,map.c probe.c profiler.c) \
	kernel/profile/marker.c kernel/bench/bench.c kernel/bench/overhead.c kernel/output.c \
	$(addprefix kernel/console/,command.c files.c param.c table.c) \
	$(addprefix lib/,format.c histogram.c math.c sort.c text.c)
kit-sampler := kernel/profile/core/sampler.c kernel/profile/core/sampler_report.c
kit-stream := kernel/profile/core/stream.c lib/trace_format.c

kit-POINTS := kernel/profile/point.c kernel/profile/point_report.c kernel/bench/point_cost.c
kit-KERNEL_HEATMAP := kernel/profile/heatmap.c $(kit-sampler)
kit-SAMPLING := $(addprefix kernel/profile/,stacks.c stacks_file.c stacks_report.c) \
	$(kit-sampler) $(kit-stream)
kit-TRACE := $(addprefix kernel/profile/,trace.c trace_file.c trace_flight.c) $(kit-stream)

kit-options := POINTS KERNEL_HEATMAP SAMPLING TRACE
kit-sources = $(sort $(kit-base) $(foreach option,$1,$(kit-$(option))))
