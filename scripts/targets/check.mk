# The goals that check the source.

.PHONY: test test-all unit-tests lint sparse format

checks = $(PYTHON) -B scripts/checks
run-tests = $(checks)/run_tests.py --out $(out)/obj/tests

## test: Run the quick tests; or, with ARGS for pytest, any others
test:
	+$(Q)$(build) unit-tests
	$(Q)$(run-tests) --unit $(if $(ARGS),--pytest $(ARGS),--suite quick)

## test-all: Run every test; with SUITE=rest, those that make test leaves out
test-all:
	+$(Q)$(build) unit-tests
	$(Q)$(run-tests) $(if $(filter rest,$(SUITE)),,--unit) --suite $(or $(SUITE),all) --pytest $(ARGS)

## unit-tests: Run only the unit tests, under ASan and UBSan
unit-tests:
	+$(Q)$(build) unit-tests
	$(Q)$(run-tests) --unit

## lint: Run every static check, or those named in ARGS
lint:
	$(Q)$(locked) true
	$(Q)$(checks)/lint.py --out $(out)/obj/lint $(ARGS)

## sparse: Check the configured kernel with sparse
sparse: syncconfig
	+$(Q)$(build) sparse

## format: Lay out all C with clang-format
format:
	$(Q)$(checks)/lint.py --format
