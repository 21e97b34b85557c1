/* Calls and instructions whose numbers are known: calls SCENE THREADS AMOUNT. Build with -O2. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <ucontext.h>

#define opaque __attribute__((__noipa__))
#define PAGE 4096

static long amount;
static volatile int flag;

/* 3 * turns + 1 instructions, with no frame. */
void spin(long turns);
asm(".text; .globl spin; .type spin, @function\n"
    "spin: nop; dec %rdi; jnz spin; ret; .size spin, . - spin");

/* 4 * pages + 1 instructions. Each page faults in the middle of a block. */
void touch(char *memory, long pages);
asm(".text; .globl touch; .type touch, @function\n"
    "touch: add $4096, %rdi; movb $1, -1(%rdi); dec %rsi; jnz touch; ret; .size touch, . - touch");

static opaque long fib(long n)
{
	long sum = n < 2 ? n : fib(n - 1) + fib(n - 2);

	asm volatile("" : "+r"(sum));
	return sum;
}

static void recursion(long id)
{
	fib(amount);
}

static opaque long is_odd(long n);

static opaque long is_even(long n)
{
	return n ? is_odd(n - 1) : 1;
}

static opaque long is_odd(long n)
{
	return n ? is_even(n - 1) : 0;
}

static void tails(long id)
{
	flag = is_even(amount);
}

static opaque void inner(long depth);

/* All the work is done at the bottom, so both functions must have it. */
static opaque void outer(long depth)
{
	if (depth)
		inner(depth);
	else
		spin(amount);
	asm volatile("");
}

static opaque void inner(long depth)
{
	outer(depth - 1);
	asm volatile("");
}

static void mutual(long id)
{
	outer(1000);
}

static opaque void dive(jmp_buf *back, int depth)
{
	if (depth)
		dive(back, depth - 1);
	else if (!flag)
		longjmp(*back, 1);
	asm volatile("");
}

static opaque void jumps(long id)
{
	jmp_buf back;

	for (volatile long i = 0; i < amount; i++)
		if (!setjmp(back))
			dive(&back, 4);
		else
			spin(100);
}

static __thread ucontext_t contexts[2];

static opaque void hand_over(int from)
{
	spin(10);
	swapcontext(&contexts[from], &contexts[!from]);
	asm volatile("");
}

static opaque void partner(void)
{
	for (;;)
		hand_over(1);
}

static void coroutines(long id)
{
	getcontext(&contexts[1]);
	contexts[1].uc_stack = (stack_t){ .ss_sp = malloc(16 * PAGE), .ss_size = 16 * PAGE };
	makecontext(&contexts[1], partner, 0);
	for (long i = 0; i < amount; i++)
		hand_over(0);
}

static void faults(long id)
{
	char *memory = malloc(amount * PAGE);

	touch(memory, amount);
	touch(memory, amount);
}

static inline __attribute__((__always_inline__)) void seven(void)
{
	asm volatile("nop; nop; nop; nop; nop; nop; nop"); /* seven */
}

static opaque void lines(long id)
{
	for (long i = 0; i < amount; i++) {
		asm volatile("nop; nop; nop"); /* three */
		seven();		       /* inlined */
	}
	asm volatile("");
}

static opaque void doze(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = amount }, NULL);
	asm volatile("");
}

static opaque void await_flag(void)
{
	while (!flag)
		__builtin_ia32_pause();
}

/* The first sleeps, and the others spin until it is back. */
static void waits(long id)
{
	if (id) {
		await_flag();
	} else {
		doze();
		flag = 1;
	}
}

/* One call in fifty is ten times as long, and the very last a hundred times. */
static opaque void step(long i)
{
	spin(i == amount - 1 ? 100000 : i % 50 ? 1000 : 10000);
	asm volatile("");
}

static void uneven(long id)
{
	for (long i = 0; i < amount; i++)
		step(i);
}

static void renames(long id)
{
	prctl(PR_SET_NAME, "first");
	spin(amount);
	prctl(PR_SET_NAME, "se;c\nond");
	spin(3 * amount);
	asm volatile("");
}

/* Each path through ten of these is a stack of its own. */
static void (*rooms[10])(unsigned long path, int depth);

#define ROOM(i)                                                    \
	static opaque void room##i(unsigned long path, int depth)  \
	{                                                          \
		if (depth)                                         \
			rooms[path % 10](path / 10, depth - 1);    \
		else                                               \
			spin(10);                                  \
		asm volatile("");                                  \
	}                                                          \
	static __attribute__((__constructor__)) void open##i(void) \
	{                                                          \
		rooms[i] = room##i;                                \
	}
#define ROOMS(a, b, c, d, e) ROOM(a) ROOM(b) ROOM(c) ROOM(d) ROOM(e)
ROOMS(0, 1, 2, 3, 4)
ROOMS(5, 6, 7, 8, 9)

static opaque void maze(long id)
{
	for (long i = 0; i < amount; i++)
		room0(i * 7919, 8);
	asm volatile("");
}

static void counters(long id)
{
	for (long i = 0; i < amount; i++)
		__builtin_ia32_rdtsc();
}

static const struct scene {
	const char *name;
	void (*run)(long id);
} scenes[] = { { "recursion", recursion },
	       { "tails", tails },
	       { "mutual", mutual },
	       { "jumps", jumps },
	       { "coroutines", coroutines },
	       { "faults", faults },
	       { "lines", lines },
	       { "waits", waits },
	       { "uneven", uneven },
	       { "renames", renames },
	       { "counters", counters },
	       { "maze", maze },
	       { NULL, NULL } },
  *scene = scenes;

static void *run(void *id)
{
	scene->run((long)id);
	return NULL;
}

int main(int argc, char **argv)
{
	long threads = argc == 4 ? atol(argv[2]) : 0;
	pthread_t ids[64];

	while (threads && scene->name && strcmp(scene->name, argv[1]))
		scene++;
	if (threads < 1 || threads > 64 || !scene->name)
		return fputs("usage: calls SCENE THREADS AMOUNT\n", stderr), 2;
	amount = atol(argv[3]);
	for (long i = 1; i < threads; i++)
		if (pthread_create(&ids[i], NULL, run, (void *)i))
			return 1;
	run(NULL);
	for (long i = 1; i < threads; i++)
		pthread_join(ids[i], NULL);
	return 0;
}
