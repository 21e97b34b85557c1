/* The kernel's memory, through QEMU's own mapping of the guest's RAM. */
#ifndef EXACT_GUEST_H
#define EXACT_GUEST_H

#include <lib/exact_abi.h>

#define PAGE_SIZE 4096
#define STUB_SIZE 16 /* of each vector */

extern struct exact_layout layout;

/* `code` is where the host has the image's byte at `address`. */
void guest_init(u8 *code, u64 address, u64 layout_address, u64 ram_size);

/* For bytes that are contiguous in the guest's RAM. A bad address is fatal. */
void *guest_at(u64 address, size_t size);
/* The physical page that a struct mm has at a user address; 0 if there is none. */
u64 guest_user_frame(u64 mm, u64 address);
u64 guest_per_cpu(u64 variable, int cpu);

#define guest(type, address) (*(type *)guest_at(address, sizeof(type)))

/* A copy of at most `limit` bytes, with `?` for each control character. */
char *guest_string(u64 address, size_t limit);

#endif
