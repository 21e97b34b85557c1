/*
 * What the compiler calls on a CPU that cannot count zeros. A distribution's libgcc has these too,
 * but is built for floating point, and so does not link with a kernel.
 */
#include <lib/types.h>

__attribute__((__weak__)) int __clzdi2(u64 word);
__attribute__((__weak__)) int __ctzdi2(u64 word);

int __clzdi2(u64 word)
{
	int zeros = 0;

	for (int step = 32; step; step /= 2) {
		if (word >> (64 - step))
			continue;
		word <<= step;
		zeros += step;
	}
	return zeros;
}

int __ctzdi2(u64 word)
{
	return 63 - __clzdi2(word & -word);
}
