# The back end of the build. It runs in the output folder, with $(srctree) leading to the source.
#
# Anything besides the kernel is one build.mk, in usr/ or in a folder of tools/ or tests/. It may
# use rules.mk, hang its products on `all`, and list those outside obj/ in clean-files.

.PHONY: all clean FORCE
.DELETE_ON_ERROR:
all:

include $(srctree)/scripts/kbuild/common.mk
include $(srctree)/scripts/kbuild/rules.mk

clean-files := vmImage compile_commands.json legoprof.iso legoprof_*_amd64.deb

# Goals such as clean and unit-tests need no configuration.
ifneq ($(wildcard obj/generated/auto.conf),)
include obj/generated/auto.conf
ifneq ($(MAKECMDGOALS),clean)
include $(srctree)/scripts/kbuild/kernel.mk
include $(srctree)/scripts/kbuild/image.mk
endif
endif

include $(sort $(wildcard $(addprefix $(srctree)/,usr/build.mk tools/*/build.mk tests/*/build.mk)))

clean:
	$(Q)rm -f $(clean-files)
