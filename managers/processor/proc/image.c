/* Maps a program's segments, and builds its first stack as Linux lays it out. */
#include <lego/mm.h>
#include <lib/string.h>

#include "../mm/vma.h"
#include "../pcache/pcache_profile.h"
#include "image.h"

#define RANDOM_BYTES 16
#define PLATFORM "x86_64"
#define SMALLEST_STACK (512UL << 10)
#define LARGEST_STACK (64UL << 30)
#define ROW_NAME_SIZE 48

enum {
	AT_PHDR = 3,
	AT_PHENT,
	AT_PHNUM,
	AT_PAGESZ,
	AT_BASE,
	AT_ENTRY = 9,
	AT_UID = 11,
	AT_EUID,
	AT_GID,
	AT_EGID,
	AT_PLATFORM,
	AT_HWCAP,
	AT_CLKTCK,
	AT_SECURE = 23,
	AT_RANDOM = 25,
	AT_EXECFN = 31,
	AT_SYSINFO_EHDR = 33,
};

unsigned long image_stack_size(void)
{
	return ALIGN(max(min(this_process()->limits[RLIMIT_STACK].soft, (u64)LARGEST_STACK),
			 (u64)SMALLEST_STACK),
		     PAGE_SIZE);
}

/* The job's own program goes without its name. */
static const char *row_name(char *text, const char *name)
{
	const struct process *process = this_process();

	if (!strcmp(process->path, job.path))
		return name;
	format(text, ROW_NAME_SIZE, "%s:%s", process->name, name);
	return text;
}

void process_name_area(struct address_space *space, unsigned long start, unsigned long end,
		       const char *name)
{
	char text[ROW_NAME_SIZE];

	pcache_profile_name_area(&space->rows, start, end, row_name(text, name));
}

void process_name_mapping(struct address_space *space, unsigned long start, unsigned long end,
			  const char *name)
{
	char text[ROW_NAME_SIZE];

	pcache_profile_name_mapping(&space->rows, start, end, row_name(text, name));
}

static unsigned int protection_of(u32 flags)
{
	return VMA_EXISTS | (flags & ELF_READ ? PROT_READ : 0) |
	       (flags & ELF_WRITE ? PROT_WRITE : 0) | (flags & ELF_EXECUTE ? PROT_EXEC : 0);
}

static unsigned long end_of(const struct elf_program *elf)
{
	const struct elf_segment *last = &elf->segments[elf->nr_segments - 1];

	return ALIGN(last->address + last->memory_size, PAGE_SIZE);
}

static long map_binary(struct address_space *space, const struct binary *binary,
		       unsigned long shift, bool is_program)
{
	const struct elf_program *elf = &binary->elf;
	long error = 0;

	for (const struct elf_segment *segment = elf->segments;
	     segment < elf->segments + elf->nr_segments && !error; segment++) {
		unsigned long address = segment->address + shift,
			      start = ALIGN_DOWN(address, PAGE_SIZE);
		unsigned long file_end =
			segment->file_size ? ALIGN(address + segment->file_size, PAGE_SIZE) : start;
		unsigned long end = ALIGN(address + segment->memory_size, PAGE_SIZE);
		const char *name = segment->flags & ELF_EXECUTE ? "[code]" :
				   segment->flags & ELF_WRITE	? "[data]" :
								  "[constants]";

		if (start < file_end)
			error = vma_map(space, start, file_end, protection_of(segment->flags),
					binary->inode, segment->offset - (address - start));
		if (file_end < end && !error)
			error = vma_map(space, file_end, end, protection_of(segment->flags), NULL,
					0);
		if (is_program)
			process_name_mapping(space, start, end, name);
		else
			pcache_profile_name_area(&space->rows, start, end,
						 binary->inode->path ?: "anon");
	}
	return error;
}

/* The file goes on where a segment's zeros begin. */
static void clear_tails(const struct binary *binary, unsigned long shift)
{
	static const char zeros[PAGE_SIZE];

	for (int i = 0; i < binary->elf.nr_segments; i++) {
		const struct elf_segment *segment = &binary->elf.segments[i];
		unsigned long end = segment->address + shift + segment->file_size;

		if (segment->file_size && segment->memory_size > segment->file_size)
			copy_to_user(end, zeros, -end % PAGE_SIZE);
	}
}

static int build_stack(const struct image *image, const char *path,
		       const struct exec_request *request, unsigned long linker_base,
		       unsigned long vdso)
{
	const struct elf_program *elf = &image->program.elf;
	const struct credentials *ids = &this_process()->ids;
	struct address_space *space = this_address_space();
	unsigned long path_at = USER_END - sizeof(long) - strlen(path) - 1,
		      strings_at = path_at - request->strings.length;
	unsigned long platform_at = strings_at - sizeof(PLATFORM),
		      random_at = platform_at - RANDOM_BYTES;
	const unsigned long vector[][2] = {
		{ AT_SYSINFO_EHDR, vdso },
		{ AT_PHDR, elf->headers_address },
		{ AT_PHENT, ELF_PROGRAM_HEADER_SIZE },
		{ AT_PHNUM, elf->nr_headers },
		{ AT_PAGESZ, PAGE_SIZE },
		{ AT_BASE, linker_base },
		{ AT_ENTRY, elf->entry },
		{ AT_UID, ids->user[REAL_ID] },
		{ AT_EUID, ids->user[EFFECTIVE_ID] },
		{ AT_GID, ids->group[REAL_ID] },
		{ AT_EGID, ids->group[EFFECTIVE_ID] },
		{ AT_PLATFORM, platform_at },
		{ AT_HWCAP, cpuid(1, 0).edx },
		{ AT_CLKTCK, 100 },
		{ AT_SECURE, 0 },
		{ AT_RANDOM, random_at },
		{ AT_EXECFN, path_at },
		{ 0, 0 },
	};
	unsigned long sp = ALIGN_DOWN(random_at - sizeof(vector) -
					      (request->argc + request->envc + 3) * sizeof(long),
				      16),
		      at = strings_at;
	char *bytes = kzalloc(USER_END - sp);
	unsigned long *word = (unsigned long *)bytes;
	int error;

	if (!bytes)
		return -ENOMEM;
	memcpy(bytes + (path_at - sp), path, strlen(path));
	memcpy(bytes + (strings_at - sp), request->strings.bytes, request->strings.length);
	memcpy(bytes + (platform_at - sp), PLATFORM, sizeof(PLATFORM));
	fill_random(bytes + (random_at - sp), RANDOM_BYTES);
	*word++ = request->argc;
	for (int i = 0; i < request->argc + request->envc; i++) {
		word[i + (i >= request->argc)] = at;
		at += strlen(bytes + (at - sp)) + 1;
		space->environment = i < request->argc ? at : space->environment;
	}
	memcpy(word + request->argc + request->envc + 2, vector, sizeof(vector));
	space->arguments = strings_at;
	user_regs()->sp = sp;
	error = copy_to_user(sp, bytes, USER_END - sp);
	kfree(bytes);
	return error;
}

int image_load(const struct image *image, const char *path, const struct exec_request *request)
{
	const struct elf_program *elf = &image->program.elf,
				 *linker =
					 image->interpreter.inode ? &image->interpreter.elf : NULL;
	struct address_space *space = this_address_space();
	unsigned long stack = USER_END - space->stack_size, shift = 0;
	long error, vdso;

	mmap_write_lock(space);
	space->heap_start = space->heap_end = end_of(elf);
	if (linker && linker->bias)
		shift = vma_find_gap(space, end_of(linker) - linker->bias) - linker->bias;
	error = map_binary(space, &image->program, 0, true) ?:
			linker ? map_binary(space, &image->interpreter, shift, false) :
				 0;
	error = error ?:
			vma_map(space, stack, USER_END,
				protection_of(ELF_READ | ELF_WRITE |
					      (elf->executable_stack ? ELF_EXECUTE : 0)),
				NULL, 0);
	process_name_area(space, stack, USER_END, "[stack]");
	vdso = error ?: vdso_map(space);
	mmap_write_unlock(space);
	if (vdso < 0)
		return vdso;
	*user_regs() = (struct pt_regs){ .ip = linker ? linker->entry + shift : elf->entry,
					 .cs = USER_CS,
					 .ss = USER_DS,
					 .flags = X86_EFLAGS_IF,
					 .vector = user_regs()->vector };
	clear_tails(&image->program, 0);
	clear_tails(&image->interpreter, shift);
	return build_stack(image, path, request, linker ? linker->bias + shift : 0, vdso);
}
