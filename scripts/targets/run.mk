# The goals that boot the kernel.

.PHONY: trace-tool replay-tool run bench study compare

# By itself, legoprof looks for these tools only in build/.
legoprof = LEGOPROF_TRACE_TOOL="$$(realpath $(out))/lego-trace" \
	LEGOPROF_REPLAY_TOOL="$$(realpath $(out))/lego-replay" scripts/legoprof

## trace-tool: Build only lego-trace, which reads traces; every build also does
trace-tool:
	+$(Q)$(build) lego-trace

## replay-tool: Build only lego-replay, which replays page references; every build also does
replay-tool:
	+$(Q)$(build) lego-replay

## run: Build, boot both managers, run a sample or APP='PROGRAM ARG...', and print every report
run: all
	$(Q)scripts/legoprof run --kernel $(image) $(ARGS) $(if $(APP),-- $(APP),$(default-work))

# An image with one manager cannot run a program.
both-managers = $(filter 2,$(shell grep -c '^CONFIG_COMP_.*=y' $(config)))
default-work = $(if $(filter --,$(ARGS)),,$(if $(both-managers),-- $(out)/usr/scan 32M 10,-c '$(kernel-work)'))
kernel-work = $(if $(shell grep '^CONFIG_WORKLOADS=y' $(config)),load mixed,sleep 1000)

## bench: Build, then measure each speed target as a ratio to its floor
bench: all
	$(Q)$(legoprof) bench --kernel $(image) $(ARGS)

## study: Build, then boot three programs with each technique of the pcache off and on
study: all
	$(Q)LEGOPROF_REPLAY_TOOL="$$(realpath $(out))/lego-replay" scripts/study $(image) $(out)/study

## compare BASE=REV: Compare this tree with a git revision, or with BASE=NAME.config
compare:
	$(if $(BASE),,$(error make compare needs BASE=REV or BASE=NAME.config))
	$(Q)scripts/legoprof compare-builds --base=$(call quote,$(value BASE)) \
		--config=$(config) --out=$(out)/compare $(ARGS)
