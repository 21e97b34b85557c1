# The libFuzzer targets, under ASan and UBSan. Only clang has libFuzzer.

include $(srctree)/scripts/kbuild/host_kit.mk

fuzz-cflags := -std=gnu11 -O1 -g -Wall -Wextra -Wno-unused-parameter -fno-strict-aliasing \
	-fsanitize=fuzzer,address,undefined,float-cast-overflow -fno-sanitize-recover=all \
	-D_GNU_SOURCE -I$(srctree)/include -I$(srctree)/tools/rdma

# The kernel's own files, with its headers. The linker script gathers what they register.
fuzz-kernel-cflags := $(fuzz-cflags) -I$(srctree)/arch/x86/include -fno-pie \
	-include $(srctree)/include/lego/kconfig.h -DCONFIG_NR_CPUS=1 -DCONFIG_COMP_PROCESSOR=1 \
	-fsanitize-ignorelist=$(srctree)/tests/fuzz/registry.ignore \
	-fsanitize-coverage-ignorelist=$(srctree)/tests/fuzz/coverage.ignore
fuzz-kit-cflags := $(host-kit-points) $(fuzz-cflags) \
	-fsanitize-ignorelist=$(srctree)/tests/fuzz/registry.ignore \
	-fsanitize-coverage-ignorelist=$(srctree)/tests/fuzz/coverage.ignore
fuzz-kernel-libs := -no-pie -T $(srctree)/tests/fuzz/registry.lds

# $(call fuzzer,NAME,SOURCES,CFLAGS,LIBS,GROUP)
fuzzer = $(eval fuzzer-programs += obj/tests/fuzz/$1)\
	$(eval $(call program,obj/tests/fuzz/$1,tests/fuzz/$1.c $2,$3,$4,$5))

$(call fuzzer,packets,lib/crc32.c $(addprefix net/roce/protocol/,ether.c link_faults.c packet.c \
	qp.c requester.c responder.c rpc.c),$(fuzz-cflags),,fuzz)
$(call fuzzer,requests,managers/memory/store.c tools/rdma/serve.c tools/rdma/tool.c \
	net/rpc_echo.c net/roce/protocol/ether.c net/roce/protocol/rpc.c \
	$(call host-kit-sources,POINTS),$(fuzz-kit-cflags),$(host-kit-libs),fuzz-kit)
$(call fuzzer,loader,tests/fuzz/kernel_stubs.c kernel/output.c kernel/output_sinks.c \
	$(addprefix lib/,eh_frame.c elf.c format.c function_names.c range_map.c sort.c text.c) \
	managers/processor/proc/image.c managers/processor/mm/vma.c,\
	$(fuzz-kernel-cflags),$(fuzz-kernel-libs),fuzz-kernel)
$(call fuzzer,names,tests/fuzz/kernel_stubs.c kernel/output.c kernel/output_sinks.c \
	lib/format.c lib/text.c managers/processor/proc/script.c \
	$(addprefix managers/processor/fs/,inode.c namei.c tree.c),\
	$(fuzz-kernel-cflags),$(fuzz-kernel-libs),fuzz-kernel)
$(call fuzzer,console,tests/fuzz/kernel_stubs.c kernel/output.c kernel/output_sinks.c \
	lib/cpio.c lib/format.c lib/text.c \
	$(addprefix kernel/console/,command.c control.c editor.c files.c initrd.c left_out.c param.c shell.c),\
	$(fuzz-kernel-cflags),$(fuzz-kernel-libs),fuzz-kernel)
$(call fuzzer,traces,$(patsubst $(srctree)/%,%,$(sort $(wildcard $(srctree)/tools/trace/*.c))) \
	$(addprefix lib/,format.c math.c text.c trace_format.c),\
	$(fuzz-cflags) -include $(srctree)/tests/fuzz/restartable.h,-lm,fuzz-traces)

.PHONY: fuzzers
fuzzers: HOSTCC := clang
fuzzers: $(fuzzer-programs)
	@:
