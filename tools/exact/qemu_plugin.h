/* The part of QEMU's plugin interface that we use. Debian 12 ships no header for it. */
#ifndef EXACT_QEMU_PLUGIN_H
#define EXACT_QEMU_PLUGIN_H

#include <lib/types.h>

#define QEMU_PLUGIN_EXPORT __attribute__((__visibility__("default")))
#define QEMU_PLUGIN_CB_NO_REGS 0
#define QEMU_PLUGIN_MEM_RW 3

struct qemu_plugin_tb;
struct qemu_plugin_insn;

struct qemu_info {
	const char *target_name;
	int oldest_version, version;
};

typedef void qemu_exec_cb_t(unsigned int vcpu, void *data);
typedef void qemu_mem_cb_t(unsigned int vcpu, u32 info, u64 address, void *data);

void qemu_plugin_register_vcpu_tb_trans_cb(u64 id, void (*callback)(u64, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb, qemu_exec_cb_t *callback,
					  int flags, void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *insn, qemu_exec_cb_t *callback,
					    int flags, void *data);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_plugin_insn *insn, qemu_mem_cb_t *callback,
				      int flags, int accesses, void *data);

bool qemu_plugin_mem_is_store(u32 info);
unsigned int qemu_plugin_mem_size_shift(u32 info);

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *tb, size_t index);
u64 qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);
void *qemu_plugin_insn_haddr(const struct qemu_plugin_insn *insn);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);

/* Before version 3 it ignores the buffer, and returns the address of the bytes. */
#define QEMU_PLUGIN_VERSION_THAT_COPIES 3
const void *qemu_plugin_insn_data(const struct qemu_plugin_insn *insn, void *buffer, size_t size);

extern QEMU_PLUGIN_EXPORT int qemu_plugin_version;
QEMU_PLUGIN_EXPORT int qemu_plugin_install(u64 id, const struct qemu_info *info, int argc,
					   char **argv);

#endif
