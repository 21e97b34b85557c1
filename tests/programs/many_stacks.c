/* Far more different stacks than the kernel's table holds; only then, one that is hot. */
#define DEPTH 24

static volatile unsigned long sink;
static void descend(unsigned long path, int depth);

static __attribute__((noipa)) void spin(int turns)
{
	while (turns--)
		sink++;
}

static __attribute__((noipa)) void left(unsigned long path, int depth)
{
	descend(path, depth);
	sink++;
}

static __attribute__((noipa)) void right(unsigned long path, int depth)
{
	descend(path, depth);
	sink++;
}

static inline __attribute__((always_inline)) void descend(unsigned long path, int depth)
{
	if (!depth)
		spin(1000);
	else if (path & 1)
		left(path >> 1, depth - 1);
	else
		right(path >> 1, depth - 1);
}

static __attribute__((noipa)) void late_and_hot(void)
{
	for (int turns = 0; turns < 2000000; turns++)
		sink++;
}

int main(void)
{
	for (unsigned long path = 0; path < 35000; path++)
		descend(path, DEPTH);
	late_and_hot();
	return 0;
}
