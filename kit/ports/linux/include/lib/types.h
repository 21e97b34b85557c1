/* In place of the kit's own, for files that include Linux's headers, which have all of it. */
#ifndef LIB_TYPES_H
#define LIB_TYPES_H

#include <linux/kernel.h>
#include <linux/ktime.h>

#define PASTE(a, b) __PASTE(a, b)
#define UNIQUE_NAME(stem) PASTE(stem, __COUNTER__)

#endif
