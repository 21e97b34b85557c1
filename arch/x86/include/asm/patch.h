/* Changing the kernel's code. Only before other CPUs start: QEMU 7.2 may leave them stale code. */
#ifndef ASM_PATCH_H
#define ASM_PATCH_H

#include <asm/pgtable.h>

#define OPCODE_CALL 0xe8
#define CALL_SIZE 5

/* The image is read-only, but its alias in the direct map is not. */
static inline u8 *writable_code(const void *code)
{
	return phys_to_virt(virt_to_phys(code));
}

/* False if the compiler has left no room at the function's start. */
bool patch_entry_to_call(unsigned long function, void (*target)(void));

/* gcc leaves five no-ops there, and one long one is cheaper. */
void patch_entry_to_nop(unsigned long function);

/*
 * For a patched entry: calls function_probe_begin(), the rest of the function, and then
 * function_probe_end(). Both get the same 64 bytes of stack.
 */
void function_probe_call(void);
void function_probe_begin(void *span, unsigned long body);
void function_probe_end(const void *span);

#endif
