/* Where the boot loader has left the initrd. */
#include <asm/pgtable.h>
#include <asm/setup.h>
#include <lego/files.h>

enum cpio_result initrd_next(size_t *position, struct cpio_file *file)
{
	return cpio_next(phys_to_virt(boot_info.initrd_start), boot_info.initrd_size, position,
			 file);
}
