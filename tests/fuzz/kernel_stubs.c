/* What the kernel's files need around them to run in a Linux program, on one thread. */
#include <assert.h>
#include <lego/cut_short.h>
#include <stdlib.h>
#include <string.h>

#include <lego/mm.h>
#include <lego/mutex.h>
#include <lego/panic.h>
#include <lego/printk.h>
#include <lib/format.h>

bool run_cut_short;

void *kmalloc(size_t size)
{
	return malloc(size);
}

void *kzalloc(size_t size)
{
	return calloc(1, size);
}

void *kgrow(void *old, size_t old_size, size_t size)
{
	void *grown = kzalloc(size);

	if (old)
		memcpy(grown, old, old_size);
	kfree(old);
	return grown;
}

void kfree(void *object)
{
	free(object);
}

/* Formats the text, so that every argument is read. */
void printk(const char *fmt, ...)
{
	char text[LOG_LINE_MAX];
	va_list args;

	va_start(args, fmt);
	format_va(text, sizeof(text), fmt, args);
	va_end(args);
}

void panic_at(const struct pt_regs *regs, const char *fmt, ...)
{
	abort();
}

void mutex_lock(struct mutex *mutex)
{
	assert(!mutex->state++);
}

void mutex_unlock(struct mutex *mutex)
{
	assert(mutex->state--);
}
