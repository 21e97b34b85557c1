# Reads each folder's obj-y list into $(objects), in link order, and compiles them.

top-folders := arch/x86 init kernel mm lib drivers net managers \
	$(if $(CONFIG_KERNEL_TESTS),tests/kernel)

cc-include := $(shell $(CC) -print-file-name=include 2>/dev/null)
ifeq ($(cc-include),)
$(error cannot run the compiler '$(CC)'; scripts/bootstrap build installs gcc)
endif
cc-is-clang := $(findstring clang,$(shell $(CC) --version))

cppflags := -nostdinc -isystem $(cc-include) -I$(srctree)/include -I$(srctree)/arch/x86/include \
	-include obj/generated/autoconf.h -include $(srctree)/include/lego/kconfig.h -D__KERNEL__

cflags := -std=gnu11 -O2 -ffreestanding -fno-pie -mcmodel=kernel -mno-red-zone \
	-mgeneral-regs-only -fno-stack-protector -fcf-protection=none -fno-strict-aliasing \
	-fno-common -fno-asynchronous-unwind-tables
# Backtraces and profiles need every function to keep its frame, its name and its one body.
cflags += -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls
cflags += $(if $(cc-is-clang),,-fno-shrink-wrap -fno-reorder-blocks-and-partition -fno-ipa-icf \
	-fno-partial-inlining)
# A probe's code runs at the entry, so callers must not count on the registers that a body spares.
cflags += $(if $(CONFIG_PATCHABLE_ENTRIES),-fpatchable-function-entry=5 $(if $(cc-is-clang),,-fno-ipa-ra))
cflags += -Wall -Wextra -Wno-unused-parameter -Wmissing-prototypes -Wundef

debug-flags := -g $(no-paths)

# $(call add-object,FOLDER,NAME.o)
define add-object
source-of-obj/$1/$2 := $(or $(firstword $(wildcard $(addprefix $(srctree)/$1/$(2:.o=),.c .S))),\
	$(error $1/Makefile lists $2, but there is no $1/$(2:.o=.c) or $1/$(2:.o=.S)))
flags-of-obj/$1/$2 := $$(ccflags-y) $$(CFLAGS_$2)
undefine CFLAGS_$2
endef

# $(call read-folder,FOLDER) leaves its objects and subfolders in entries-of-FOLDER.
define read-folder
src := $(srctree)/$1
obj-y :=
ccflags-y :=
include $(srctree)/$1/Makefile
entries-of-$1 := $$(obj-y)
$$(foreach name,$$(filter-out %.o %/,$$(obj-y)),\
	$$(error $1/Makefile lists $$(name), which is neither NAME.o nor FOLDER/))
$$(foreach name,$$(sort $$(filter %.o,$$(obj-y))),$$(eval $$(call add-object,$1,$$(name))))
endef

walk = $(eval $(call read-folder,$1))$(foreach entry,$(entries-of-$1),\
	$(if $(filter %/,$(entry)),$(call walk,$1/$(entry:/=)),obj/$1/$(entry)))
unique = $(if $1,$(firstword $1) $(call unique,$(filter-out $(firstword $1),$1)))

objects := $(call unique,$(foreach folder,$(top-folders),$(call walk,$(folder))))

generated-objects := obj/generated/build_info.o
source-of-obj/generated/build_info.o := obj/generated/build_info.c

# $(call flags,OBJECT) and $(call compile,OBJECT)
is-assembly = $(filter %.S,$(source-of-$1))
flags = $(cppflags) $(if $(is-assembly),-D__ASSEMBLY__,$(cflags)) $(debug-flags) \
	$(if $(WERROR),-Werror) $(flags-of-$1) $(KCFLAGS)
compile = $(CC) $(flags) -c -o $1 $(source-of-$1)

cmd_cc = $(call compile,$@) $(depflags)
$(foreach object,$(objects) $(generated-objects),$(eval $(object): $(source-of-$(object))))
$(objects) $(generated-objects): FORCE
	$(call if_changed_dep,cc,$(if $(call is-assembly,$@),AS,CC))
-include $(addsuffix .d,$(objects) $(generated-objects))

define newline


endef

.PHONY: compile_commands.json
all: compile_commands.json
compile_commands.json:
	$(file >obj/commands,$(foreach object,$(objects),$(call compile,$(object))$(newline)))
	$(Q)$(PYTHON) -B $(srctree)/scripts/kbuild/compile_commands.py obj/commands $@

checks := $(foreach object,$(objects),$(if $(call is-assembly,$(object)),,$(object).sparse))
.PHONY: sparse $(checks)
sparse: $(checks)
$(checks): %.sparse:
	$(Q)sparse -Wsparse-error -Wbitwise -D__seg_gs= $(filter-out -W%,$(call flags,$*)) $(source-of-$*)
