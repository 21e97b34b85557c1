# lego-trace, which does the work on each event for `legoprof trace`. The tests set TRACE_CFLAGS.

trace-cflags := -std=gnu11 -O2 -Wall -Wextra -Wno-unused-parameter -Wmissing-prototypes \
	-fno-strict-aliasing -I$(srctree)/include $(TRACE_CFLAGS)
trace-sources := $(patsubst $(srctree)/%,%,$(sort $(wildcard $(srctree)/tools/trace/*.c))) \
	$(addprefix lib/,format.c math.c text.c trace_format.c)

$(eval $(call program,lego-trace,$(trace-sources),$(trace-cflags),-lm))
all: lego-trace
