/*
 * Fuzzes the ELF loader, from the file's bytes to the mappings, the pages and the functions' names.
 * The pcache is replaced by a check of each page against the file.
 */
#include "input.h"

#include "../../managers/processor/pcache/pcache.h"

/* Included, so that its table of programs can be emptied after each input. */
#include "../../managers/processor/mm/vma.h"
#include "../../managers/processor/proc/programs.c"

#define STACK_BOTTOM (USER_END - USER_STACK_SIZE)

struct process process;
bool (*user_symbol_lookup)(unsigned long address, struct symbol *symbol);

static struct cpio_file the_file = { .name = "program" };
static unsigned long preloaded_to;
static u64 bytes_preloaded;
static int errors;

bool initrd_find(const char *path, struct cpio_file *file)
{
	*file = the_file;
	return !strcmp(path, the_file.name);
}

void fill_random(void *bytes, size_t size)
{
	memset(bytes, 1, size);
}

const char *pcache_failure(void)
{
	return "";
}

/* A page holds its segments' bytes of the file, and zeros elsewhere. */
bool pcache_preload(unsigned long address, const void *content)
{
	const struct elf_program *elf = &process.program->elf;
	u8 expected[PAGE_SIZE] = { 0 };

	assert(address >= preloaded_to && address % PAGE_SIZE == 0);
	assert(vma_range_is_mapped(address, address + PAGE_SIZE, 0));
	preloaded_to = address + PAGE_SIZE;
	for (int i = 0; i < elf->nr_segments; i++) {
		const struct elf_segment *segment = &elf->segments[i];

		for (u64 at = max(address, segment->address);
		     at < preloaded_to && at - segment->address < segment->file_size; at++) {
			expected[at - address] = elf->file[segment->offset + at - segment->address];
			bytes_preloaded++;
		}
	}
	assert(address >= STACK_BOTTOM || !memcmp(content, expected, PAGE_SIZE));
	return true;
}

static void count_error(struct output *out, const char *line)
{
	errors++;
}

static void check_mappings(const struct elf_program *elf, const struct pt_regs *regs)
{
	unsigned long end = ELF_LOWEST_ADDRESS;
	u64 file_bytes = 0;

	for (int i = address_space.vmas.count; i--;) {
		const struct range *vma = &address_space.vmas.ranges[i];

		assert(end <= vma->start && vma->start < vma->end && vma->end <= USER_END);
		assert((vma->start | vma->end) % PAGE_SIZE == 0);
		end = vma->end;
	}
	for (int i = 0; i < elf->nr_segments; i++) {
		const struct elf_segment *segment = &elf->segments[i];

		end = segment->address + segment->memory_size;
		assert(vma_range_is_mapped(segment->address, end, 0));
		assert(!(segment->flags & ELF_WRITE) ||
		       vma_at(segment->address)->value & vma_at(end - 1)->value & PROT_WRITE);
		file_bytes += segment->file_size;
	}
	assert(bytes_preloaded == file_bytes);
	assert(end <= address_space.heap_start && address_space.heap_start < STACK_BOTTOM);
	assert(vma_at(regs->ip)->value & PROT_EXEC);
	assert(regs->sp > STACK_BOTTOM && regs->sp < USER_END && regs->sp % 16 == 0);
}

/* Profiles keep a function as its start, with the program's number, and look it up again. */
static void check_functions(const struct program *program)
{
	for (size_t i = 0; i < program->nr_functions; i++) {
		const struct symbol *function = &program->functions[i];
		unsigned long start = user_code_address(program->number, function->start);
		struct symbol found;

		assert(strlen(function->name) < SYMBOL_NAME_SIZE &&
		       !strpbrk(function->name, "\n\r ;"));
		assert(user_symbol_lookup(start, &found) && found.name == function->name);
		assert(found.start == start && found.size <= ELF_ADDRESS_LIMIT - function->start);
	}
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct output out = { .write_line = count_error };
	struct pt_regs regs;

	the_file.data = bytes;
	the_file.size = size;
	errors = preloaded_to = bytes_preloaded = 0;
	process.program = program_load(&out, "program");
	assert(errors == !process.program);
	if (errors)
		return 0;
	assert(vma_open() && !exec_program(&out, 2, (const char *[]){ "program", "word" }, &regs));
	check_mappings(&process.program->elf, &regs);
	check_functions(process.program);
	vma_close();
	kfree(programs[1]->functions);
	kfree(programs[1]);
	programs[1] = NULL;
	return 0;
}
