# For a build.mk whose Linux program runs the profilers, on the kit's host port.

include $(srctree)/kit/sources.mk

host-kit-sources = $(call kit-sources,$1) $(addprefix kit/,$(kit-own) ports/host/port.c)
host-kit-cflags := -D_GNU_SOURCE -pthread -I$(srctree)/kit/include -I$(srctree)/kit/ports/host
host-kit-libs := -L$(srctree)/kit -T $(srctree)/kit/ports/host/host.lds

# Either all that the kit has, or the profile points alone.
host-kit-all := $(host-kit-cflags) -include $(srctree)/kit/config.h
host-kit-points := $(host-kit-all) -DPROFILE_KIT_POINTS_ONLY
