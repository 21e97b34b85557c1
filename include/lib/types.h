/* Integer types and small helpers, the same in the kernel and on the host. */
#ifndef LIB_TYPES_H
#define LIB_TYPES_H

#include <stdbool.h>
#include <stddef.h>

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long long s64;

#define U32_MAX (~0U)
#define U64_MAX (~0ULL)

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define barrier() __asm__ volatile("" ::: "memory")
#define READ_ONCE(x) (*(const volatile __typeof__(x) *)&(x))
#define WRITE_ONCE(x, value) (*(volatile __typeof__(x) *)&(x) = (value))

#ifndef __always_inline
#define __always_inline inline __attribute__((__always_inline__))
#endif
#define noinline __attribute__((__noinline__))
#define __aligned(bytes) __attribute__((__aligned__(bytes)))
#define __maybe_unused __attribute__((__unused__))
#define __noreturn __attribute__((__noreturn__))
#define __packed __attribute__((__packed__))
#define __printf(format_at, args_at) __attribute__((__format__(printf, format_at, args_at)))
#define __section(name) __attribute__((__section__(name)))
#define __used __attribute__((__used__))

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define ALIGN_DOWN(x, power) ((x) & ~((__typeof__(x))(power)-1))
#define ALIGN(x, power) ALIGN_DOWN((x) + (power)-1, power)
#define DIV_ROUND_UP(x, by) (((x) + (by)-1) / (by))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define for_each_set_bit(bit, mask)                                                           \
	for (u64 left_##bit = (mask); left_##bit && ((bit) = __builtin_ctzll(left_##bit), 1); \
	     left_##bit &= left_##bit - 1)

#define __PASTE(a, b) a##b
#define PASTE(a, b) __PASTE(a, b)
#define UNIQUE_NAME(stem) PASTE(stem, __COUNTER__)

#define __pick(op, a, b, x, y)                 \
	({                                     \
		__typeof__((a) + (b)) x = (a); \
		__typeof__((a) + (b)) y = (b); \
		x op y ? x : y;                \
	})
#define min(a, b) __pick(<, a, b, UNIQUE_NAME(left), UNIQUE_NAME(right))
#define max(a, b) __pick(>, a, b, UNIQUE_NAME(left), UNIQUE_NAME(right))
#define clamp(x, low, high) min(max(x, low), high)

#endif
