/* Puts a program's segments and its first stack on the memory nodes. */
#include <lego/command.h>
#include <lego/mm.h>
#include <lib/string.h>

#include "../mm/vma.h"
#include "../pcache/pcache_profile.h"
#include "process.h"

/* Room for the longest command, its pointers and the auxiliary vector. */
#define FIRST_STACK_SIZE (2 * PAGE_SIZE)
#define RANDOM_BYTES 16

enum {
	AT_PHDR = 3,
	AT_PHENT,
	AT_PHNUM,
	AT_PAGESZ,
	AT_ENTRY = 9,
	AT_UID = 11,
	AT_EUID,
	AT_GID,
	AT_EGID,
	AT_HWCAP = 16,
	AT_CLKTCK,
	AT_SECURE = 23,
	AT_RANDOM = 25,
	AT_EXECFN = 31,
};

/* A page that two segments share gets the bytes and the rights of both. */
static u32 compose_page(const struct elf_program *elf, u64 address, u8 *page)
{
	u32 flags = 0;

	memset(page, 0, PAGE_SIZE);
	for (const struct elf_segment *segment = elf->segments;
	     segment < elf->segments + elf->nr_segments; segment++) {
		u64 from = max(address, segment->address);
		u64 to = min(address + PAGE_SIZE, segment->address + segment->file_size);

		if (from < to)
			memcpy(page + (from - address),
			       elf->file + segment->offset + (from - segment->address), to - from);
		if (from < min(address + PAGE_SIZE, segment->address + segment->memory_size))
			flags |= segment->flags;
	}
	return flags;
}

static int protection_of(u32 flags)
{
	return (flags & ELF_READ ? PROT_READ : 0) | (flags & ELF_WRITE ? PROT_WRITE : 0) |
	       (flags & ELF_EXECUTE ? PROT_EXEC : 0);
}

static bool load_segment(const struct elf_segment *segment, unsigned long *loaded_to, u8 *page)
{
	const struct elf_program *elf = &process.program->elf;
	unsigned long start = max(ALIGN_DOWN(segment->address, PAGE_SIZE), (u64)*loaded_to);
	unsigned long end = ALIGN(segment->address + segment->memory_size, PAGE_SIZE);
	const char *name = segment->flags & ELF_EXECUTE ? "[code]" :
			   segment->flags & ELF_WRITE	? "[data]" :
							  "[constants]";
	u32 last_flags;

	if (start == end)
		return true;
	*loaded_to = end;
	vma_set(start, end, VMA_HAS_CONTENT | protection_of(segment->flags));
	pcache_profile_name_mapping(start, end, name);
	for (unsigned long at = start;
	     at < end - PAGE_SIZE && at < segment->address + segment->file_size; at += PAGE_SIZE) {
		compose_page(elf, at, page);
		if (!pcache_preload(at, page))
			return false;
	}
	last_flags = compose_page(elf, end - PAGE_SIZE, page);
	if (last_flags != segment->flags)
		vma_set(end - PAGE_SIZE, end, VMA_HAS_CONTENT | protection_of(last_flags));
	return pcache_preload(end - PAGE_SIZE, page);
}

/* Builds the top of the stack in `image`, as Linux lays it out. Returns the stack pointer. */
static unsigned long build_stack(u8 *image, int argc, const char **argv)
{
	const struct elf_program *elf = &process.program->elf;
	unsigned long base = USER_END - FIRST_STACK_SIZE, random_at = USER_END - RANDOM_BYTES;
	unsigned long strings_at = random_at, stack_pointer, *word;

	for (int i = 0; i < argc; i++)
		strings_at -= strlen(argv[i]) + 1;

	const unsigned long tail[] = {
		0, /* ends argv */
		0, /* ends the environment, which is empty */
		AT_PHDR,   elf->headers_address,
		AT_PHENT,  ELF_PROGRAM_HEADER_SIZE,
		AT_PHNUM,  elf->nr_headers,
		AT_PAGESZ, PAGE_SIZE,
		AT_ENTRY,  elf->entry,
		AT_UID,	   0,
		AT_EUID,   0,
		AT_GID,	   0,
		AT_EGID,   0,
		AT_HWCAP,  cpuid(1, 0).edx,
		AT_CLKTCK, 100,
		AT_SECURE, 0,
		AT_RANDOM, random_at,
		AT_EXECFN, strings_at,
		0,	   0,
	};

	_Static_assert(COMMAND_MAX + (MAX_WORDS + 3) * 8 + sizeof(tail) + RANDOM_BYTES <=
			       FIRST_STACK_SIZE,
		       "the first stack is too small");
	memset(image, 0, FIRST_STACK_SIZE);
	fill_random(image + (random_at - base), RANDOM_BYTES);
	stack_pointer = ALIGN_DOWN(strings_at - sizeof(tail) - (argc + 1) * sizeof(*word), 16);
	word = (unsigned long *)(image + (stack_pointer - base));
	*word++ = argc;
	for (int i = 0; i < argc; i++) {
		*word++ = strings_at;
		memcpy(image + (strings_at - base), argv[i], strlen(argv[i]));
		strings_at += strlen(argv[i]) + 1;
	}
	memcpy(word, tail, sizeof(tail));
	return stack_pointer;
}

int exec_program(struct output *out, int argc, const char **argv, struct pt_regs *regs)
{
	const struct elf_program *elf = &process.program->elf;
	u8 *buffer = kmalloc(FIRST_STACK_SIZE);
	unsigned long loaded_to = 0;
	bool loaded = true;

	if (!buffer)
		return fail(out, "the processor is out of memory");
	for (int i = 0; i < elf->nr_segments && loaded; i++)
		loaded = load_segment(&elf->segments[i], &loaded_to, buffer);
	address_space.heap_start = address_space.heap_end = loaded_to;
	vma_set(USER_END - USER_STACK_SIZE, USER_END,
		VMA_ANONYMOUS | PROT_READ | PROT_WRITE | (elf->executable_stack ? PROT_EXEC : 0));
	pcache_profile_name_area(USER_END - USER_STACK_SIZE, USER_END, "[stack]");

	*regs = (struct pt_regs){ .ip = elf->entry,
				  .sp = build_stack(buffer, argc, argv),
				  .cs = USER_CS,
				  .ss = USER_DS,
				  .flags = X86_EFLAGS_IF };
	for (unsigned long at = 0; at < FIRST_STACK_SIZE && loaded; at += PAGE_SIZE)
		loaded = pcache_preload(USER_END - FIRST_STACK_SIZE + at, buffer + at);
	kfree(buffer);
	return loaded ? 0 :
			fail(out, "cannot load %s: %s", process.program->path, pcache_failure());
}
