# The profilers, packed for another kernel.

.PHONY: kit

include kit/sources.mk

kit-files = $(call kit-sources,$(kit-options)) lib/string.c
kit-own-files = $(addprefix kit/,$(kit-own) example.c)

## kit: Write the profilers' sources, headers and a port to fill in into build/kit/
kit:
	$(Q)$(locked) scripts/kbuild/write-kit $(out)/kit $(call quote,$(HOSTCC)) $(kit-files) \
		$(kit-own-files)
