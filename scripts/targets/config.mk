# The goals that make and change .config.

.PHONY: defconfig menuconfig olddefconfig randconfig savedefconfig syncconfig

## defconfig: Start again from the default configuration
## menuconfig: Change the configuration in a menu
## olddefconfig: Keep .config, with defaults for new options and for unusable values
## savedefconfig: Write the settings that differ from Kconfig's defaults to defconfig
defconfig menuconfig olddefconfig savedefconfig:
	$(Q)$(configure) $@

## randconfig: Draw a configuration at random, or again from SEED=N
randconfig:
	$(Q)$(configure) $@ -- $(call quote,$(if $(filter command,$(origin SEED)),$(value SEED)))

## NAME.config: Apply a fragment, from this folder, a path or arch/x86/configs
%.config: FORCE
	$(Q)$(configure) fragment $(call quote,$@)

trace := $(if $(filter command,$(origin TRACE)),$(value TRACE))
$(if $(filter-out lockstats,$(trace)),$(error TRACE=$(trace) is unknown; only TRACE=lockstats is))

# Brings .config up to date with Kconfig, and the generated files with .config.
syncconfig: $(if $(trace),arch/x86/configs/lockstats.config)
	$(Q)$(configure) sync $(out)/obj
