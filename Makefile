# The front end of the build: it picks the output folder, runs the goals one after another and
# hands compilation to scripts/kbuild/main.mk. Paths reach only the shell here, always quoted,
# so they may hold spaces. A comment of the form "## GOAL: text" is a line of `make help`.

MAKEFLAGS += --no-builtin-rules --no-builtin-variables --no-print-directory
.NOTPARALLEL:
.PHONY: all compile_commands.json clean mrproper help FORCE

ifeq ($(wildcard scripts/kbuild/main.mk),)
$(error run make in the top folder of the source, or use make -C FOLDER)
endif
include scripts/kbuild/common.mk

$(foreach name,$(filter CONFIG_%,$(.VARIABLES)),$(if $(filter command,$(origin $(name))),$(error \
	$(name) cannot be set on the command line; put it in NAME.config and run make NAME.config)))

# $(out), $(config) and $(image) are quoted for the shell. Not every shell expands O=~/DIR.
user-out := $(if $(filter command,$(origin O)),$(value O))
ifeq ($(user-out),)
out := build
config := .config
else
out := $(subst '~/,"$$HOME"'/,$(call quote,$(user-out)))
config := $(out)/.config
endif
image := $(out)/vmImage

# Runs a command while holding the output folder, so that two makes take turns in it.
locked = scripts/kbuild/with-output $(out)
configure = $(locked) $(PYTHON) -B scripts/kbuild/configure.py --config $(config)

# make cannot name files under a path with spaces and the like, so those go through a symlink.
srctree := $(shell case "$$(pwd -P)" in (*[!A-Za-z0-9_./+-]*) echo source;; (*) pwd -P;; esac)
jobs = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# "+$(Q)$(build) GOAL" makes a goal of main.mk, or of a build.mk, inside the output folder.
build = $(locked) $(MAKE) $(jobs) -C $(out) -f $(srctree)/scripts/kbuild/main.mk srctree=$(srctree)

## all: Build vmImage (the default), after defconfig if there is no .config
all: syncconfig
	+$(Q)$(build) all
	$(Q)$(link-compile-commands)

## compile_commands.json: Write only the compilation database; every build also does
compile_commands.json: syncconfig
	+$(Q)$(build) $@
	$(Q)$(link-compile-commands)

link-compile-commands = $(if $(user-out),,ln -sf build/compile_commands.json .)

## clean: Remove what was built, and keep .config
clean:
	+$(Q)if [ -e $(out)/obj/.legoprof ]; then $(build) clean && rm -rf $(out)/obj; fi
	$(Q)if [ -L $(out)/source ]; then rm $(out)/source; fi
	$(Q)$(if $(user-out),,rm -f compile_commands.json; rmdir build 2>/dev/null || true)

## mrproper: Remove what was built, and .config too
mrproper: clean
	$(Q)rm -f $(config) $(config).old

include $(sort $(wildcard scripts/targets/*.mk))

# For a file that exists, make itself would find nothing to do, and succeed.
$(filter-out $(MAKECMDGOALS),$(MAKEFILE_LIST)): ;
%: FORCE
	$(error '$@' is not a goal; make help lists them, and a fragment must be named NAME.config)

## help: Print this list
help:
	@echo 'Goals:'
	@awk -F': ' '/^## / { printf "  %-22s %s\n", substr($$1, 4), $$2 }' $(MAKEFILE_LIST)
	@echo
	@echo 'Fragments:'
	@for file in arch/x86/configs/*.config; do \
		printf '  %-22s %s\n' "$${file##*/}" "$$(sed -n '1{/CONFIG_/!s/^# *//p}' "$$file")"; \
	done
	@echo
	@echo 'Variables:'
	@printf '  %-22s %s\n' \
		O=DIR 'Keep the output and .config in DIR, not in build/ and here' \
		V=1 'Print whole commands' \
		CC=clang 'Use another compiler' \
		KCFLAGS=FLAGS 'Add compiler flags for the kernel' \
		TRACE=lockstats 'Turn CONFIG_PROFILING_LOCKS on in .config, then build' \
		WERROR=1 'Make warnings errors' \
		ARGS=WORDS 'Pass arguments on, for run, bench, compare, test and lint'
