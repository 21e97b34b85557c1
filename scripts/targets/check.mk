# The goals that check the source.

.PHONY: test unit-tests lint sparse format

checks = $(PYTHON) -B scripts/checks

## test: Run the unit tests of lib/, then pytest; ARGS go to pytest
test:
	+$(Q)$(build) unit-tests
	$(Q)$(checks)/run_tests.py --unit $(out)/obj/tests/unit --pytest $(ARGS)

## unit-tests: Run only the unit tests of lib/, under ASan and UBSan
unit-tests:
	+$(Q)$(build) unit-tests
	$(Q)$(checks)/run_tests.py --unit $(out)/obj/tests/unit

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
