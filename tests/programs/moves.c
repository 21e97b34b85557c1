/* Touches 1000 pages, moves them, and touches 1000 more: its footprint is both. */
#include "checks.h"

#define SIZE (1000 * PAGE)

static char *map(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(void)
{
	char *old = map(SIZE), *new = map(2 * SIZE);

	memset(old, 1, SIZE);
	CHECK(mremap(old, SIZE, 2 * SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, new) == new);
	memset(new + SIZE, 2, SIZE);
	CHECK(new[0] == 1);
	return 0;
}
