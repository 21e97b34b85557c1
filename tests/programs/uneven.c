/* Three threads spin for 3 million turns each, but the one that the argument names for a tenth of that. */
#include "checks.h"

#define THREADS 3
#define TURNS 3000000L

static void *spin(void *turns)
{
	for (long left = (long)turns; left; left--)
		asm volatile("");
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	CHECK(argc == 2);
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, spin,
				      (void *)(i == atoi(argv[1]) ? TURNS / 10 : TURNS)));
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_join(threads[i], NULL));
	return 0;
}
