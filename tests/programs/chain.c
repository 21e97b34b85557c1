/* Phases whose stacks are known. Build with -O2 -fno-omit-frame-pointer. */
#include <sys/syscall.h>

#define phase __attribute__((noipa)) static void

/* No tail calls. */
#define stay() __asm__ volatile("" ::: "memory")

/* Uses no stack, so gcc gives it no frame. */
phase leaf(void)
{
	for (int i = 0; i < 20; i++)
		stay();
}

phase inner(void)
{
	void (*volatile indirect)(void) = leaf;

	leaf();
	indirect();
	stay();
}

phase outer(void)
{
	for (int i = 0; i < 100000; i++)
		inner();
	stay();
}

phase ask_kernel(void)
{
	for (int i = 0; i < 50000; i++) {
		long number = SYS_getpid;

		__asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
	}
}

phase spin_with_frame_pointer(unsigned long value)
{
	unsigned long turns = 500000;

	__asm__ volatile("xchg %1, %%rbp\n1: dec %0; jnz 1b\nxchg %1, %%rbp"
			 : "+c"(turns), "+d"(value)
			 :
			 : "memory", "cc");
}

phase corrupt(void)
{
	unsigned long loop[2] = { (unsigned long)loop, 0x1234 };
	const unsigned long values[] = { 1,	    0x7000,
					 1UL << 47, 0xffffffff80200000,
					 -8UL,	    (unsigned long)loop };

	for (unsigned int i = 0; i < sizeof(values) / sizeof(values[0]); i++)
		spin_with_frame_pointer(values[i]);
	stay();
}

phase descend(int levels)
{
	if (levels)
		descend(levels - 1);
	for (int i = 0; !levels && i < 500000; i++)
		stay();
	stay();
}

int main(void)
{
	outer();
	ask_kernel();
	corrupt();
	descend(200);
	return 0;
}
