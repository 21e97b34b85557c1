/* Error numbers, as on Linux: they cross the wire, and reach programs. */
#ifndef LIB_ERRNO_H
#define LIB_ERRNO_H

#ifndef __KERNEL__
#include <errno.h>
#else
#define EPERM 1
#define ENOENT 2
#define ESRCH 3
#define EIO 5
#define E2BIG 7
#define EBADF 9
#define EAGAIN 11
#define ENOMEM 12
#define EACCES 13
#define EFAULT 14
#define EBUSY 16
#define EEXIST 17
#define ENODEV 19
#define ENOTDIR 20
#define EISDIR 21
#define EINVAL 22
#define EMFILE 24
#define ENOTTY 25
#define ESPIPE 29
#define EROFS 30
#define ERANGE 34
#define ENAMETOOLONG 36
#define ENOSYS 38
#define EBADMSG 74
#define EMSGSIZE 90
#define ETIMEDOUT 110
#define EHOSTDOWN 112
#define EHOSTUNREACH 113
#endif

#endif
