/* Whom a process runs as. A job starts as root, and may give that up, as servers do. */
#include <lib/string.h>

#include "../user/syscall.h"

#define UNCHANGED U32_MAX

bool process_is_root(void)
{
	return !current->user || !this_process()->ids.user[EFFECTIVE_ID];
}

bool process_is_in_group(u32 group)
{
	const struct credentials *ids = &this_process()->ids;
	bool found = group == ids->group[EFFECTIVE_ID];

	for (u32 i = 0; i < ids->nr_groups; i++)
		found |= ids->groups[i] == group;
	return found;
}

static long set_ids(u32 *ids, u32 real, u32 effective, u32 saved)
{
	u32 wanted[NR_IDS] = { real, effective, saved };

	for (int i = 0; i < NR_IDS; i++) {
		wanted[i] = wanted[i] == UNCHANGED ? ids[i] : wanted[i];
		if (!process_is_root() && wanted[i] != ids[REAL_ID] &&
		    wanted[i] != ids[EFFECTIVE_ID] && wanted[i] != ids[SAVED_ID])
			return -EPERM;
	}
	memcpy(ids, wanted, sizeof(wanted));
	return 0;
}

static long set_one(u32 *ids, u32 id)
{
	return id == UNCHANGED	 ? -EINVAL :
	       process_is_root() ? set_ids(ids, id, id, id) :
				   set_ids(ids, UNCHANGED, id, UNCHANGED);
}

static long set_two(u32 *ids, u32 real, u32 effective)
{
	bool saves = real != UNCHANGED || (effective != UNCHANGED && effective != ids[REAL_ID]);

	return set_ids(ids, real, effective,
		       !saves		      ? UNCHANGED :
		       effective == UNCHANGED ? ids[EFFECTIVE_ID] :
						effective);
}

static long put_ids(const u32 *ids, unsigned long real_at, unsigned long effective_at,
		    unsigned long saved_at)
{
	return put_user(ids[REAL_ID], real_at)			 ?:
		       put_user(ids[EFFECTIVE_ID], effective_at) ?:
								   put_user(ids[SAVED_ID], saved_at);
}

#define ID_SYSCALLS(kind, id, get, get_effective, get_all, set, set_both, set_all)         \
	SYSCALL(get, get##id, void)                                                        \
	{                                                                                  \
		return this_process()->ids.kind[REAL_ID];                                  \
	}                                                                                  \
	SYSCALL(get_effective, gete##id, void)                                             \
	{                                                                                  \
		return this_process()->ids.kind[EFFECTIVE_ID];                             \
	}                                                                                  \
	SYSCALL(get_all, getres##id, unsigned long real_at, unsigned long effective_at,    \
		unsigned long saved_at)                                                    \
	{                                                                                  \
		return put_ids(this_process()->ids.kind, real_at, effective_at, saved_at); \
	}                                                                                  \
	SYSCALL(set, set##id, u32 id)                                                      \
	{                                                                                  \
		return set_one(this_process()->ids.kind, id);                              \
	}                                                                                  \
	SYSCALL(set_both, setre##id, u32 real, u32 effective)                              \
	{                                                                                  \
		return set_two(this_process()->ids.kind, real, effective);                 \
	}                                                                                  \
	SYSCALL(set_all, setres##id, u32 real, u32 effective, u32 saved)                   \
	{                                                                                  \
		return set_ids(this_process()->ids.kind, real, effective, saved);          \
	}

ID_SYSCALLS(user, uid, 102, 107, 118, 105, 113, 117)
ID_SYSCALLS(group, gid, 104, 108, 120, 106, 114, 119)

SYSCALL(115, getgroups, int room, unsigned long groups_at)
{
	const struct credentials *ids = &this_process()->ids;
	int count = READ_ONCE(ids->nr_groups);

	if (room && room < count)
		return -EINVAL;
	return (room ? copy_to_user(groups_at, ids->groups, count * sizeof(u32)) : 0) ?: count;
}

SYSCALL(116, setgroups, unsigned int count, unsigned long groups_at)
{
	u32 groups[MAX_GROUPS];

	if (!process_is_root())
		return -EPERM;
	if (count > MAX_GROUPS)
		return unsupported("more than 32 groups", -EINVAL);
	if (copy_from_user(groups, groups_at, count * sizeof(*groups)))
		return -EFAULT;
	memcpy(this_process()->ids.groups, groups, count * sizeof(*groups));
	WRITE_ONCE(this_process()->ids.nr_groups, count);
	return 0;
}
