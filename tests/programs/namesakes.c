/* Functions and threads with awkward names. Link it with two copies of namesake.c. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define TURNS 1000000
#define TEN(text) text text text text text text text text text text
#define HUNDRED_INTS TEN(TEN("i"))

#define SPINNER(function, symbol)                             \
	void function(int shares) __asm__(symbol);            \
	__attribute__((noinline)) void function(int shares)   \
	{                                                     \
		for (volatile int i = 0; i < shares * TURNS;) \
			i++;                                  \
	}

/* C++'s shop::sell(int, ..., char) and the like, of 320 and of 1020 characters. */
SPINNER(long_char, "_ZN4shop4sellE" HUNDRED_INTS HUNDRED_INTS HUNDRED_INTS "c")
SPINNER(long_bool, "_ZN4shop4sellE" HUNDRED_INTS HUNDRED_INTS HUNDRED_INTS "b")
SPINNER(huge_char, "_ZN4shop3buyE" TEN(HUNDRED_INTS) "c")
SPINNER(huge_bool, "_ZN4shop3buyE" TEN(HUNDRED_INTS) "b")
SPINNER(rust, "_ZN4shop5count17h0123456789abcdefE")
SPINNER(plain, "plain")

/* The test turns each ! of this name into a line break. */
SPINNER(forger, "\"x!Kernel panic: forged!End of heatmap: rows=0 lost=0 unit=ns;y\"")

void bare(int turns);
__asm__(".text; bare: dec %edi; jnz bare; ret");

extern void (*const first_work)(int), (*const second_work)(int);

static void *inherit(void *unused)
{
	plain(1);
	return NULL;
}

/* The arguments are the shares of the two functions called work. */
int main(int argc, char **argv)
{
	const char *awkward = "a\nerror: \033[2J;b";
	char name[16];
	pthread_t child;

	prctl(PR_SET_NAME, "first");
	first_work(atoi(argv[1]) * TURNS);
	second_work(atoi(argv[2]) * TURNS);
	prctl(PR_SET_NAME, "second");
	long_char(2);
	long_bool(1);
	huge_char(2);
	huge_bool(1);
	rust(1);
	forger(1);
	bare(3 * TURNS);
	prctl(PR_SET_NAME, awkward);
	pthread_create(&child, NULL, inherit, NULL);
	pthread_join(child, NULL);
	prctl(PR_GET_NAME, name);
	return !!strcmp(name, awkward);
}
