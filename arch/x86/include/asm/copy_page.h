#ifndef ASM_COPY_PAGE_H
#define ASM_COPY_PAGE_H

#include <asm/layout.h>
#include <lib/string.h>

/* Set for a timed run under TCG, which takes half as long again for the string instruction. */
extern bool copy_page_unrolled;

static __always_inline void copy_page(void *to, const void *from)
{
	unsigned long words = PAGE_SIZE / sizeof(long);

	if (copy_page_unrolled)
		memcpy(to, from, PAGE_SIZE);
	else
		asm volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
}

#endif
