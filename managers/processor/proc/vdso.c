/* The vDSO: a small library in every process, which reads the clocks with no system call. */
#include <lego/mm.h>
#include <lib/string.h>

#include "../mm/vma.h"
#include "../pcache/pcache_profile.h"
#include "../user/syscall.h"
#include "programs.h"

#define VDSO_NAME "[vdso]"

extern char vdso_image[PAGE_SIZE];
extern struct {
	u64 boot_ticks, khz, boot_time_ns;
} vdso_clock;

static struct inode *vdso;

bool vdso_add(void)
{
	vdso = inode_new(S_IFREG | 0555);
	if (!vdso || !(vdso->path = kstrndup(VDSO_NAME, strlen(VDSO_NAME))))
		return false;
	vdso_clock.boot_ticks = clock_info.boot_ticks;
	vdso_clock.khz = clock_info.khz;
	vdso_clock.boot_time_ns = boot_time_ns;
	inode_set_original(vdso, vdso_image, PAGE_SIZE);
	program_add(vdso, NULL);
	return true;
}

void vdso_remove(void)
{
	inode_put(vdso);
	vdso = NULL;
}

long vdso_map(struct address_space *space)
{
	long start = vma_find_gap(space, PAGE_SIZE);
	long error = vma_map(space, start, start + PAGE_SIZE, VMA_EXISTS | PROT_READ | PROT_EXEC,
			     vdso, 0);

	pcache_profile_name_area(&space->rows, start, start + PAGE_SIZE, VDSO_NAME);
	return error ?: start;
}
