/* Compiled twice for namesakes.c, with -DPOINTER=first_work and -DPOINTER=second_work. */
static void work(int turns)
{
	for (volatile int i = 0; i < turns;)
		i++;
}

void (*const POINTER)(int) = work;
