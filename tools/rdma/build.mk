# lego-memd and lego-rpcbench. They need libibverbs, so `all` leaves them out.

rdma-cflags := -std=gnu11 -O2 -g -Wall -Wextra -Wno-unused-parameter -fno-strict-aliasing \
	-D_GNU_SOURCE -pthread -I$(srctree)/include -I$(srctree)/tools/rdma
rdma-library := $(addprefix lib/,echo.c ether.c format.c math.c roce_rpc.c text.c) tools/rdma/tool.c
memd-handlers := tools/rdma/serve.c managers/memory/store.c lib/histogram.c

$(eval $(call program,lego-memd,tools/rdma/memd.c tools/rdma/verbs.c $(memd-handlers) \
	$(rdma-library),$(rdma-cflags),-libverbs,rdma))
$(eval $(call program,lego-rpcbench,$(addprefix tools/rdma/,rpcbench.c benchmark.c client.c check.c \
	verbs.c) lib/rdma_check.c lib/sort.c $(rdma-library),$(rdma-cflags),-libverbs,rdma))

.PHONY: rdma-tools
rdma-tools: lego-memd lego-rpcbench
	@:
