/* The walker of programs' stacks, on a made-up program and on noise. */
#include "unit.h"

#include <lib/user_stack.h>

#define BASE 0x1000
#define MAIN BASE
#define FRAMED (BASE + 0x40)
#define FRAMELESS (BASE + 0x80)
#define FUNCTION_SIZE 0x40
#define STACK (BASE + 0x100)

static u8 memory[0x400];

static bool read_word(unsigned long address, unsigned long *value)
{
	assert_int_equal(address % 8, 0);
	if (address - BASE >= sizeof(memory))
		return false;
	memcpy(value, &memory[address - BASE], 8);
	return true;
}

static bool function_at(unsigned long address, struct symbol *function)
{
	*function = (struct symbol){ "f", ALIGN_DOWN(address, FUNCTION_SIZE), FUNCTION_SIZE };
	return address - BASE < 3 * FUNCTION_SIZE;
}

static const struct user_memory program = { read_word, function_at, NULL };

static void put_word(unsigned long address, unsigned long value)
{
	memcpy(&memory[address - BASE], &value, 8);
}

/* Returns the return address. */
static unsigned long put_call(unsigned long address, unsigned long target)
{
	s32 distance = target - (address + 5);

	memory[address - BASE] = 0xe8;
	memcpy(&memory[address - BASE + 1], &distance, 4);
	return address + 5;
}

/* Code that is all NOPs, and main's frame at STACK + 0x200, which has no caller. */
static unsigned long start_program(void)
{
	memset(memory, 0, sizeof(memory));
	memset(memory, 0x90, 3 * FUNCTION_SIZE);
	memcpy(&memory[FRAMED - BASE], "\x55\x48\x89\xe5", 4);
	return STACK + 0x200;
}

static void expect_caller(struct code_place place, unsigned long caller)
{
	unsigned long frames[8];

	assert_int_equal(user_stack_walk(&program, place, frames, 8), caller ? 2 : 1);
	assert_int_equal(frames[0], place.ip);
	if (caller)
		assert_int_equal(frames[1], caller);
}

static void the_caller_appears_once_in_each_part_of_a_function(void **state)
{
	unsigned long bp = start_program(), back = put_call(MAIN + 8, FRAMED), slot = bp - 0x48;

	put_word(slot, back);
	expect_caller((struct code_place){ FRAMED, slot, bp }, back);
	put_word(slot - 8, bp);
	expect_caller((struct code_place){ FRAMED + 1, slot - 8, bp }, back);
	expect_caller((struct code_place){ FRAMED + 4, slot - 8, slot - 8 }, back);
	/* An unused slot of the frame still holds the return address of an earlier call. */
	put_word(slot - 0x28, back);
	expect_caller((struct code_place){ FRAMED + 9, slot - 0x28, slot - 8 }, back);
	expect_caller((struct code_place){ FRAMED + 20, slot, bp }, back);
}

static void a_frameless_function_has_its_caller_above_its_variables(void **state)
{
	unsigned long bp = start_program(), back = put_call(MAIN + 8, FRAMELESS);

	put_word(bp - 0x48, back);
	put_word(bp - 0x58, put_call(MAIN + 24, FRAMED));
	expect_caller((struct code_place){ FRAMELESS + 9, bp - 0x68, bp }, back);
}

static void only_what_follows_a_call_is_a_caller(void **state)
{
	static const char *const calls[] = { "\xff\xd0",
					     "\xff\x13",
					     "\xff\x53\x08",
					     "\xff\x14\x24",
					     "\xff\x54\x24\x08",
					     "\xff\x15\x01\x01\x01\x01",
					     "\xff\x93\x01\x01\x01\x01",
					     "\xff\x14\xc5\x01\x01\x01\x01" };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		unsigned long bp = start_program(), back = MAIN + 16 + strlen(calls[i]);

		memcpy(&memory[16], calls[i], strlen(calls[i]));
		put_word(bp + 8, back);
		expect_caller((struct code_place){ FRAMED + 9, bp, bp }, back);
		put_word(bp + 8, back + 1);
		expect_caller((struct code_place){ FRAMED + 9, bp, bp }, 0);
	}
}

static void noise_ends_within_the_capacity(void **state)
{
	for (int round = 0; round < 5000; round++) {
		unsigned long bp = start_program(), back = put_call(MAIN + 8, FRAMED);
		int capacity = 1 + random_below(6);
		unsigned long *frames = calloc(capacity, sizeof(*frames));

		for (unsigned long at = STACK; at < BASE + sizeof(memory); at += 8)
			put_word(at,
				 random_of(((unsigned long[]){ back, back, random_magnitude(),
							       STACK + 8 * random_below(96) })));
		bp -= 8 * random_below(8);
		assert_in_range(
			user_stack_walk(&program,
					(struct code_place){ BASE + random_below(0x100),
							     STACK + 8 * random_below(40), bp },
					frames, capacity),
			1, capacity);
		free(frames);
	}
}

UNIT_MAIN(CASE(the_caller_appears_once_in_each_part_of_a_function),
	  CASE(a_frameless_function_has_its_caller_above_its_variables),
	  CASE(only_what_follows_a_call_is_a_caller), CASE(noise_ends_within_the_capacity))
