/* System calls that tell a program about its surroundings. */
#include <lego/rpc.h>
#include <lib/string.h>

#include "../pcache/pcache.h"
#include "syscall.h"

#define GETRANDOM_FLAGS 7

void fill_random(void *bytes, size_t size)
{
	static u64 calls;
	u64 state = clock_ticks() ^ __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED) << 44;

	for (size_t done = 0; done < size; done += sizeof(u64)) {
		u64 word = random_next(&state);

		memcpy((char *)bytes + done, &word, min(size - done, sizeof(word)));
	}
}

SYSCALL(318, getrandom, unsigned long buffer, size_t size, unsigned int flags)
{
	char bytes[256];
	size_t done = 0;

	if (flags & ~GETRANDOM_FLAGS)
		return -EINVAL;
	for (size_t step; done < size && !(done && signal_pending()); done += step) {
		step = min(size - done, sizeof(bytes));
		fill_random(bytes, step);
		if (copy_to_user(buffer + done, bytes, step))
			return (long)done ?: -EFAULT;
	}
	return done;
}

/* C libraries refuse to start on what looks like an old kernel, or another one. */
SYSCALL(63, uname, unsigned long names_at)
{
	static const char names[6][65] = { "Linux", "processor", KERNEL_RELEASE, "legoprof",
					   "x86_64" };

	return put_user(names, names_at);
}

struct memory_sizes memory_sizes(void)
{
	u64 total = rpc_remote_pages * PAGE_SIZE;

	return (struct memory_sizes){ total,
				      total - min(total, pcache_remote_pages() * PAGE_SIZE) };
}

SYSCALL(99, sysinfo, unsigned long info_at)
{
	struct memory_sizes sizes = memory_sizes();
	struct {
		u64 uptime, loads[3], total, free, unused[4], threads, high[2], unit;
	} info = { uptime_ns() / NSEC_PER_SEC, .total = sizes.total, .free = sizes.free,
		   .threads = READ_ONCE(job.nr_threads), .unit = 1 };

	for (int i = 0; i < NR_LOADS; i++)
		info.loads[i] = READ_ONCE(job.loads[i]);
	return put_user(info, info_at);
}
