/* Error numbers, as on Linux: they cross the wire, and reach programs. */
#ifndef LIB_ERRNO_H
#define LIB_ERRNO_H

#ifndef __KERNEL__
#include <errno.h>
#else
#define FOR_EACH_ERROR(error)                                                                      \
	error(EPERM, 1) error(ENOENT, 2) error(ESRCH, 3) error(EINTR, 4) error(EIO, 5) error(      \
		ENXIO, 6) error(E2BIG, 7) error(ENOEXEC,                                           \
						8) error(EBADF,                                    \
							 9) error(ECHILD,                          \
								  10) error(EAGAIN,                \
									    11) error(ENOMEM, 12)  \
		error(EACCES, 13) error(EFAULT, 14) error(EBUSY, 16) error(EEXIST, 17) error(      \
			EXDEV, 18) error(ENODEV, 19) error(ENOTDIR,                                \
							   20) error(EISDIR, 21) error(EINVAL, 22) \
			error(EMFILE, 24) error(ENOTTY, 25) error(EFBIG, 27) error(                \
				ENOSPC, 28) error(ESPIPE,                                          \
						  29) error(EROFS, 30) error(EPIPE,                \
									     32) error(ERANGE, 34) \
				error(EDEADLK, 35) error(ENAMETOOLONG, 36) error(                  \
					ENOSYS, 38) error(ENOTEMPTY,                               \
							  39) error(ELOOP,                         \
								    40) error(EBADMSG,             \
									      74) error(EOVERFLOW, \
											75)        \
					error(ELIBBAD, 80) error(ENOTSOCK, 88) error(              \
						EMSGSIZE,                                          \
						90) error(EPROTOTYPE,                              \
							  91) error(ENOPROTOOPT,                   \
								    92) error(EPROTONOSUPPORT, 93) \
						error(EOPNOTSUPP, 95) error(                       \
							EAFNOSUPPORT,                              \
							97) error(EADDRINUSE,                      \
								  98) error(EADDRNOTAVAIL,         \
									    99) error(ENETUNREACH, \
										      101)         \
							error(ECONNRESET, 104) error(              \
								EISCONN, 106) error(ENOTCONN, 107) \
								error(ETIMEDOUT, 110) error(       \
									ECONNREFUSED,              \
									111) error(EHOSTDOWN, 112) \
									error(EHOSTUNREACH, 113)

#define ERROR_NUMBER(name, number) name = number,
enum {
	FOR_EACH_ERROR(ERROR_NUMBER)
};
#endif

#endif
