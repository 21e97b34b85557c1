# The soak test, which builds kernels of its own and leaves .config alone.

.PHONY: soak

given = $(if $(filter command,$(origin $(1))),$(2)=$(call quote,$(value $(1))))

## soak: Use every profiler at random for TIME=5m, from SEED=N, and check the results
soak: trace-tool
	$(Q)$(legoprof) soak --out=$(out)/soak $(call given,TIME,--time) \
		$(call given,SEED,--seed) $(ARGS)
