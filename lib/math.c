#include <lib/math.h>

u64 scale(u64 value, u64 times, u64 over)
{
	unsigned __int128 product = (unsigned __int128)value * times + over / 2;
	u64 high = product >> 64, low = product;

	if (!over)
		return 0;
	if (!high)
		return low / over;
	if (high >= over)
		return U64_MAX;
	/* Long division by hand: the kernel does not link libgcc. The quotient shifts into low. */
	for (int bit = 0; bit < 64; bit++) {
		bool carry = high >> 63;

		high = high << 1 | low >> 63;
		low <<= 1;
		if (carry || high >= over) {
			high -= over;
			low |= 1;
		}
	}
	return low;
}
