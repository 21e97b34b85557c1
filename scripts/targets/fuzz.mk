# The goal that fuzzes whatever parses bytes from outside.

.PHONY: fuzz

FUZZERS := packets requests loader names console traces

# Older sanitizers crash at random unless addresses are fixed, where that is allowed.
## fuzz: Run each fuzzer, or those in FUZZERS='NAME...', for a minute; ARGS go to libFuzzer
fuzz:
	+$(Q)$(build) fuzzers
	$(Q)$(PYTHON) -B tests/fuzz/seeds.py $(out)/obj/tests/fuzz $(FUZZERS)
	$(Q)cd $(out)/obj/tests/fuzz && for name in $(FUZZERS); do \
		test -x $$name || { echo "error: there is no fuzzer $$name in tests/fuzz" >&2; exit 2; }; \
		echo "  FUZZ    $$name" && mkdir -p $$name.corpus && $$(setarch -R echo setarch -R) \
		./$$name -max_total_time=60 -timeout=25 $(ARGS) $$name.corpus || exit; done
