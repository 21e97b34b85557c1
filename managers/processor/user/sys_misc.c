/* System calls that tell a program about its surroundings. It runs as root, alone. */
#include <lib/string.h>
#include <lib/text.h>

#include "../fs/files.h"
#include "syscall.h"

#define RLIMIT_STACK 3
#define RLIMIT_NOFILE 7
#define RLIM_NLIMITS 16
#define PR_SET_NAME 15
#define PR_GET_NAME 16
#define NAME_SIZE 16

void fill_random(void *bytes, size_t size)
{
	u64 state = clock_ticks();

	for (size_t done = 0; done < size; done += sizeof(u64)) {
		u64 word = random_next(&state);

		memcpy((char *)bytes + done, &word, min(size - done, sizeof(word)));
	}
}

SYSCALL(318, getrandom, unsigned long buffer, size_t size)
{
	char bytes[256];

	size = min(size, sizeof(bytes));
	fill_random(bytes, size);
	return copy_to_user(buffer, bytes, size) ?: (long)size;
}

/* C libraries refuse to start on what looks like an old kernel, or another one. */
SYSCALL(63, uname, unsigned long names_at)
{
	static const char names[6][65] = { "Linux", "processor", "6.1.0-legoprof", "legoprof",
					   "x86_64" };

	return put_user(names, names_at);
}

#define ROOT_ID_SYSCALL(number, name) \
	SYSCALL(number, name, void)   \
	{                             \
		return 0;             \
	}

ROOT_ID_SYSCALL(102, getuid)
ROOT_ID_SYSCALL(104, getgid)
ROOT_ID_SYSCALL(107, geteuid)
ROOT_ID_SYSCALL(108, getegid)
ROOT_ID_SYSCALL(110, getppid)

SYSCALL(105, setuid, int id)
{
	return id ? -EPERM : 0;
}

SYSCALL(106, setgid, int id)
{
	return sys_setuid(id);
}

SYSCALL(97, getrlimit, unsigned int resource, unsigned long limits_at)
{
	u64 limit = resource == RLIMIT_STACK  ? USER_STACK_SIZE :
		    resource == RLIMIT_NOFILE ? NR_OPEN :
						U64_MAX;
	u64 limits[2] = { limit, limit };

	return resource < RLIM_NLIMITS ? put_user(limits, limits_at) : -EINVAL;
}

SYSCALL(302, prlimit64, int process_id, unsigned int resource, unsigned long new_at,
	unsigned long old_at)
{
	return new_at ? -EPERM : old_at ? sys_getrlimit(resource, old_at) : 0;
}

/* A thread's name is what the profilers call it. */
SYSCALL(157, prctl, int command, unsigned long name_at)
{
	char name[NAME_SIZE] = "";

	if (command == PR_GET_NAME) {
		format(name, sizeof(name), "%s", this_user_thread()->name);
		return put_user(name, name_at);
	}
	if (command != PR_SET_NAME)
		return -ENOSYS;
	if (copy_string_from_user(name, name_at, sizeof(name) - 1) == -EFAULT)
		return -EFAULT;
	memcpy(this_user_thread()->name, name, sizeof(name));
	make_printable(name);
	format(current->name, sizeof(current->name), "%s", name);
	return 0;
}
