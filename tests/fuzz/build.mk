# The libFuzzer targets, under ASan and UBSan. Only clang has libFuzzer.

fuzz-cflags := -std=gnu11 -O1 -g -Wall -Wextra -Wno-unused-parameter -fno-strict-aliasing \
	-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE \
	-I$(srctree)/include -I$(srctree)/tools/rdma

$(eval $(call program,obj/tests/fuzz/packets,tests/fuzz/packets.c $(addprefix lib/,crc32.c ether.c \
	link_faults.c roce_packet.c roce_qp.c roce_requester.c roce_responder.c roce_rpc.c),\
	$(fuzz-cflags),,fuzz))
$(eval $(call program,obj/tests/fuzz/requests,tests/fuzz/requests.c managers/memory/store.c \
	tools/rdma/serve.c tools/rdma/tool.c \
	$(addprefix lib/,echo.c ether.c format.c histogram.c math.c roce_rpc.c text.c),$(fuzz-cflags),,fuzz))

.PHONY: fuzzers
fuzzers: HOSTCC := clang
fuzzers: obj/tests/fuzz/packets obj/tests/fuzz/requests
	@:
