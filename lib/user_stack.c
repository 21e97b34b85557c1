/*
 * Without frame pointers, %rbp holds anything at all. So a word counts as a return address only if
 * a call instruction stands before it.
 */
#include <lib/user_stack.h>

#define LARGEST_FRAME (16UL << 20)
#define SEARCHED_WORDS 32
#define PROLOGUE_BYTES 32
#define OPCODE_PUSH_BP 0x55
#define OPCODE_RET 0xc3
#define OPCODE_CALL 0xe8
#define OPCODE_CALL_INDIRECT 0xff
#define MOVE_SP_TO_BP 0xe58948
#define UCONTEXT_BP 120
#define UCONTEXT_SP 160
#define UCONTEXT_IP 168

enum call_site {
	NO_CALL,
	CALL_NOT_AT_HAND,
	CALL_DIRECT,
	CALL_INDIRECT
};

static bool read_word(const struct user_memory *memory, unsigned long address, unsigned long *value)
{
	return address % 8 == 0 && memory->read(address, value);
}

static bool read_unaligned(const struct user_memory *memory, unsigned long address,
			   unsigned long *bytes)
{
	unsigned long shift = address % 8 * 8, low, high = 0;

	if (!read_word(memory, address - address % 8, &low) ||
	    (shift && !read_word(memory, address - address % 8 + 8, &high)))
		return false;
	*bytes = shift ? low >> shift | high << (64 - shift) : low;
	return true;
}

static int indirect_call_length(u8 modrm, u8 sib)
{
	int mode = modrm >> 6, base = modrm & 7;
	bool has_sib = mode != 3 && base == 4;

	if ((modrm >> 3 & 7) != 2)
		return 0;
	if (mode == 2 || (mode == 0 && (has_sib ? sib & 7 : base) == 5))
		return 6 + has_sib;
	return 2 + has_sib + (mode == 1);
}

/* What ends at this address. *target is where a direct call goes. */
static enum call_site call_before(const struct user_memory *memory, unsigned long address,
				  unsigned long *target)
{
	unsigned long bytes;

	if (!read_unaligned(memory, address - 8, &bytes))
		return CALL_NOT_AT_HAND;
	*target = address + (s32)(bytes >> 32);
	if ((u8)(bytes >> 24) == OPCODE_CALL)
		return CALL_DIRECT;
	for (int length = 2; length <= 7; length++) {
		unsigned long call = bytes >> (64 - 8 * length);

		if ((u8)call == OPCODE_CALL_INDIRECT &&
		    indirect_call_length(call >> 8, call >> 16) == length)
			return CALL_INDIRECT;
	}
	return NO_CALL;
}

bool user_is_return_address(const struct user_memory *memory, unsigned long address)
{
	struct symbol function;
	unsigned long target;
	enum call_site site = call_before(memory, address, &target);

	return site == CALL_NOT_AT_HAND ? memory->function_at(address - 1, &function) : site;
}

static bool calls(const struct user_memory *memory, unsigned long address, unsigned long function)
{
	unsigned long target;

	return call_before(memory, address, &target) == CALL_DIRECT && target == function;
}

/* The address of "mov %rsp, %rbp" after "push %rbp"; 0 if the function makes no frame at once. */
static unsigned long frame_is_made_at(const struct user_memory *memory,
				      const struct symbol *function)
{
	unsigned long bytes;
	bool pushed = false;

	for (unsigned long at = 0; at < min(function->size, (unsigned long)PROLOGUE_BYTES); at++) {
		if (!read_unaligned(memory, function->start + at, &bytes))
			break;
		if (pushed && (bytes & 0xffffff) == MOVE_SP_TO_BP)
			return function->start + at;
		pushed |= (u8)bytes == OPCODE_PUSH_BP;
	}
	return 0;
}

/* For a function that makes a frame: has it taken it down, or gone round the making? */
static bool is_outside_its_frame(const struct user_memory *memory, struct code_place place,
				 unsigned long top, const struct symbol *function)
{
	unsigned long word, target;

	/* Only just after "pop %rbp" is its value right below the stack pointer. */
	if (read_word(memory, place.sp - 8, &word) && word == place.bp)
		return true;
	return calls(memory, top, function->start) && read_word(memory, place.bp + 8, &word) &&
	       call_before(memory, word, &target) == CALL_DIRECT && target != function->start;
}

/* The caller that the frame pointer skips while the stopped function has no frame; else 0. */
static unsigned long skipped_caller(const struct user_memory *memory, struct code_place place)
{
	unsigned long top, word, code, made_at;
	struct symbol function;

	if (!read_word(memory, place.sp, &top) || !read_unaligned(memory, place.ip, &code))
		return 0;
	if ((u8)code == OPCODE_RET)
		return top;
	if (!memory->function_at(place.ip, &function))
		return 0;
	made_at = frame_is_made_at(memory, &function);
	if (place.ip == function.start || place.ip <= made_at)
		return top == place.bp && read_word(memory, place.sp + 8, &word) ? word : top;
	if (made_at)
		return place.sp != place.bp && is_outside_its_frame(memory, place, top, &function) ?
			       top :
			       0;
	for (unsigned long at = place.sp; at < place.sp + 8 * SEARCHED_WORDS && at != place.bp;
	     at += 8)
		if (read_word(memory, at, &word) && calls(memory, word, function.start))
			return word;
	return call_before(memory, top, &word) == CALL_INDIRECT ? top : 0;
}

static bool step_by_frame_pointer(const struct user_memory *memory, struct code_place *place)
{
	unsigned long bp = place->bp;

	if (bp - place->sp >= LARGEST_FRAME || !read_word(memory, bp + 8, &place->ip) ||
	    !user_is_return_address(memory, place->ip))
		return false;
	place->sp = bp + 16;
	if (!read_word(memory, bp, &place->bp))
		place->bp = 0;
	return true;
}

static bool step_by_rule(const struct user_memory *memory, const struct eh_rule *rule,
			 struct code_place *place)
{
	unsigned long sp = place->sp, top = (rule->from_bp ? place->bp : sp) + rule->offset;

	if (rule->is_signal)
		return read_word(memory, sp + UCONTEXT_BP, &place->bp) &&
		       read_word(memory, sp + UCONTEXT_SP, &place->sp) &&
		       read_word(memory, sp + UCONTEXT_IP, &place->ip) && ++place->ip;
	place->sp = top;
	return !rule->outermost && top - sp - 1 < LARGEST_FRAME &&
	       read_word(memory, top - 8, &place->ip) && place->ip &&
	       (!rule->saved_bp || read_word(memory, top + rule->saved_bp, &place->bp));
}

int user_stack_walk(const struct user_memory *memory, struct code_place place,
		    unsigned long *frames, int capacity)
{
	int depth = 0;

	for (bool more = true; more && depth < capacity;) {
		bool stopped = !depth;
		struct eh_rule rule;
		unsigned long caller;

		frames[depth++] = place.ip;
		/* A call can be a function's last instruction, so a caller's rule is that of the byte before. */
		if (memory->rule_at && memory->rule_at(place.ip - !stopped, &rule)) {
			more = step_by_rule(memory, &rule, &place) &&
			       (memory->rule_at(place.ip - 1, &rule) ||
				user_is_return_address(memory, place.ip));
			continue;
		}
		caller = stopped ? skipped_caller(memory, place) : 0;
		if (depth < capacity && caller && user_is_return_address(memory, caller))
			frames[depth++] = caller;
		more = step_by_frame_pointer(memory, &place);
	}
	return depth;
}
