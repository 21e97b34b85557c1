# The goals of RPC over RDMA.

.PHONY: rdma-tools rdma-tools-if-possible interop

has-verbs = echo '\#include <infiniband/verbs.h>' | $(HOSTCC) -E - >/dev/null 2>&1

## rdma-tools: Build lego-memd and lego-rpcbench, which need libibverbs
rdma-tools:
	$(Q)$(has-verbs) || { \
		echo 'error: libibverbs-dev is missing; run scripts/bootstrap rdma-tools' >&2; exit 1; }
	+$(Q)$(build) $@

# One group of the benchmarks needs them. The others run without.
bench: $(if $(wildcard tools/rdma),rdma-tools-if-possible)
rdma-tools-if-possible:
	+$(Q)if $(has-verbs); then $(build) rdma-tools; fi

## interop: Test the kernel against Debian's Linux with Soft-RoCE; ARGS go to pytest
interop:
	$(Q)$(PYTHON) -B -m pytest -v tests/interop $(ARGS)
