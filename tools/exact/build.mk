# lego-exact.so, the QEMU plugin behind `legoprof run --exact`. The tests set EXACT_CFLAGS.

exact-cflags := -std=gnu11 -O2 -g -fPIC -fvisibility=hidden -Wall -Wextra -Wno-unused-parameter \
	-Wmissing-prototypes -fno-strict-aliasing -I$(srctree)/include $(EXACT_CFLAGS)
exact-sources := $(patsubst $(srctree)/%,%,$(sort $(wildcard $(srctree)/tools/exact/*.c))) \
	lib/histogram.c

$(eval $(call program,lego-exact.so,$(exact-sources),$(exact-cflags),-shared -ldl))
all: lego-exact.so
