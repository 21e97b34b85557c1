/* Reads an x86-64 file's .eh_frame in place, to find a caller with no frame pointer. Nothing is trusted. */
#ifndef LIB_EH_FRAME_H
#define LIB_EH_FRAME_H

#include <lib/types.h>

struct eh_entry {
	u32 start;  /* of the function, from eh_frame.base */
	u32 offset; /* of its record, in the section */
};

struct eh_frame {
	const u8 *data;
	size_t size;
	u64 address; /* of the section, when loaded */
	u64 base;    /* at or below all code */
	struct eh_entry *entries;
	size_t count;
};

/* The frame's top is a register plus an offset. The return address lies just below it. */
struct eh_rule {
	bool from_bp;	/* or else from %rsp */
	bool outermost; /* nothing has called this */
	bool is_signal; /* a ucontext lies at %rsp, and says what was interrupted */
	s32 offset;
	s32 saved_bp; /* from the top; 0 if %rbp is still the caller's */
};

/* Sets `count`, and fills `entries` in if there are any: call it first without, to learn their number. */
void eh_frame_index(struct eh_frame *frame);

/* False if there is no record, or it needs more than these two registers. */
bool eh_rule_at(const struct eh_frame *frame, u64 address, struct eh_rule *rule);

#endif
