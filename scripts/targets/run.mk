# The goals that boot the kernel.

.PHONY: run bench compare

## run: Build, boot both managers, run a mixed load and print every report
run: all
	$(Q)scripts/legoprof run --kernel $(image) -c 'load mixed' $(ARGS)

## bench: Build, then measure each speed target as a ratio to its floor
bench: all
	$(Q)scripts/legoprof bench --kernel $(image) $(ARGS)

## compare BASE=REV: Compare this tree with a git revision, or with BASE=NAME.config
compare:
	$(if $(BASE),,$(error make compare needs BASE=REV or BASE=NAME.config))
	$(Q)scripts/legoprof compare-builds --base=$(call quote,$(value BASE)) \
		--config=$(config) --out=$(out)/compare $(ARGS)
