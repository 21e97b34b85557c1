/* The five bytes that -fpatchable-function-entry leaves at the start of each function. */
#include <asm/patch.h>
#include <lib/string.h>

#define SHORT_NOPS "\x90\x90\x90\x90\x90"
#define LONG_NOP "\x0f\x1f\x44\x00\x08" /* as clang has it */

void patch_entry_to_nop(unsigned long function)
{
	if (!memcmp((const void *)function, SHORT_NOPS, CALL_SIZE))
		memcpy(writable_code((const void *)function), LONG_NOP, CALL_SIZE);
}

bool patch_entry_to_call(unsigned long function, void (*target)(void))
{
	s32 distance = (unsigned long)target - (function + CALL_SIZE);
	u8 call[CALL_SIZE] = { OPCODE_CALL };

	if (memcmp((const void *)function, LONG_NOP, CALL_SIZE))
		return false;
	memcpy(call + 1, &distance, sizeof(distance));
	memcpy(writable_code((const void *)function), call, CALL_SIZE);
	return true;
}
