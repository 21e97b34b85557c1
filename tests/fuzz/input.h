/* A fuzzer's bytes, read from the front. Past their end they read as zeros. */
#ifndef TESTS_FUZZ_INPUT_H
#define TESTS_FUZZ_INPUT_H

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include <lib/types.h>

struct input {
	const u8 *bytes;
	size_t left;
};

static inline void take_bytes(struct input *input, void *to, size_t size)
{
	size_t there = min(size, input->left);

	memset(to, 0, size);
	memcpy(to, input->bytes, there);
	input->bytes += there;
	input->left -= there;
}

static inline u64 take(struct input *input, size_t size)
{
	u64 value = 0;

	take_bytes(input, &value, size);
	return value;
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);

#endif
