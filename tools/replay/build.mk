# lego-replay, behind `legoprof whatif`. It has each policy that needs no more than the pcache's model.

include $(srctree)/scripts/kbuild/host_kit.mk

replay-cflags := -std=gnu11 -O2 -Wall -Wextra -Wno-unused-parameter -Wmissing-prototypes \
	-fno-strict-aliasing -D_GNU_SOURCE -I$(srctree)/include $(REPLAY_CFLAGS)
replay-sources := $(patsubst $(srctree)/%,%,$(sort $(wildcard $(srctree)/tools/replay/*.c) \
	$(shell grep -L 'include "p\?cache.h"' $(srctree)/managers/processor/pcache/policy_*.c))) lib/math.c

$(eval $(call program,lego-replay,$(replay-sources),$(replay-cflags),\
	$(host-kit-libs) -lm -T $(srctree)/tools/replay/policies.lds))
all: lego-replay
