/*
 * Fuzzes the ELF loader, from the file's bytes to the mappings, the first stack, the functions'
 * names and the rules for unwinding. The pcache is replaced by nothing.
 */
#include "input.h"

/* Included, so that its table of programs can be emptied after each input. */
#include "../../managers/processor/mm/vma.h"
#include "../../managers/processor/proc/image.h"
#include "../../managers/processor/proc/programs.c"

struct job job;
bool (*user_symbol_lookup)(unsigned long address, struct symbol *symbol);

static struct process process = { .limits[RLIMIT_STACK].soft = 8 << 20 };
static struct user_thread user = { .process = &process };
static char stack[STACK_SIZE] __aligned(16);
static struct thread thread = { .user = &user, .stack = (unsigned long)stack };
struct thread *current_thread = &thread;

void fill_random(void *bytes, size_t size)
{
	memset(bytes, 1, size);
}

int copy_to_user(unsigned long to, const void *from, size_t size)
{
	assert(vma_range_is_mapped(user.space, to, to + size, 0));
	free(memcpy(malloc(size + 1), from, size));
	return 0;
}

long vdso_map(struct address_space *space)
{
	return 0;
}

struct inode *inode_get(struct inode *inode)
{
	inode->refs++;
	return inode;
}

void inode_put(struct inode *inode)
{
	assert(!inode || inode->refs-- > 0);
}

struct pcache_space *pcache_space_new(struct pcache_space *parent)
{
	return kzalloc(sizeof(*parent));
}

void pcache_space_free(struct pcache_space *space)
{
	kfree(space);
}

bool pcache_discard(struct pcache_space *space, unsigned long start, unsigned long end)
{
	return true;
}

void down_write(struct rw_semaphore *lock)
{
}

void up_write(struct rw_semaphore *lock)
{
}

static void check_mappings(const struct address_space *space, const struct elf_program *elf)
{
	unsigned long end = ELF_LOWEST_ADDRESS, stack_bottom = USER_END - space->stack_size;

	for (int i = space->vmas.count; i--;) {
		const struct range *vma = &space->vmas.ranges[i];

		assert(end <= vma->start && vma->start < vma->end && vma->end <= USER_END);
		assert((vma->start | vma->end) % PAGE_SIZE == 0);
		end = vma->end;
	}
	for (int i = 0; i < elf->nr_segments; i++) {
		const struct elf_segment *segment = &elf->segments[i];
		const struct mapped_file *file =
			vma_file(space, vma_at(space, segment->address)->value);

		end = segment->address + segment->memory_size;
		assert(vma_range_is_mapped(space, segment->address, end, 0));
		/* Of two segments in one page, the later has it. */
		if (segment->file_size &&
		    (i + 1 == elf->nr_segments ||
		     segment[1].address / PAGE_SIZE > segment->address / PAGE_SIZE))
			assert(file && segment->address + file->shift == segment->offset);
	}
	assert(end <= space->heap_start && space->heap_start < stack_bottom);
	assert(user_regs()->sp > stack_bottom && user_regs()->sp < USER_END &&
	       user_regs()->sp % 16 == 0);
}

/* Profiles keep a function as its start, with the program's number, and look it up again. */
static void check_functions(const struct program *program)
{
	for (size_t i = 0; i < program->nr_functions; i++) {
		const struct symbol *function = &program->functions[i];
		unsigned long start = program->number << PROGRAM_SHIFT | function->start;
		struct symbol found;

		assert(strlen(function->name) < SYMBOL_NAME_SIZE &&
		       !strpbrk(function->name, "\n\r ;"));
		assert(user_symbol_lookup(start, &found) && found.name == function->name);
		assert(found.start == start && found.size <= ELF_ADDRESS_LIMIT - function->start);
	}
}

static void check_rules(const struct eh_frame *frames)
{
	struct eh_rule rule;

	for (size_t i = 0; i < frames->count; i++) {
		assert(!i || frames->entries[i - 1].start <= frames->entries[i].start);
		for (u64 at = 0; at < 64; at += 7)
			eh_rule_at(frames, frames->base + frames->entries[i].start + at, &rule);
	}
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct inode inode = { .path = "/program", .original = bytes, .size = size };
	struct exec_request request = {
		{ "program\0word", sizeof("program\0word"), 0, false }, 2, 0, NULL
	};
	struct image image = { .program.inode = &inode };

	program_add(&inode, NULL);
	if (!inode.program)
		return 0;
	image.program.elf = inode.program->elf;
	user.space = address_space_new(image_stack_size());
	assert(!image_load(&image, "program", &request));
	check_mappings(user.space, &image.program.elf);
	check_functions(inode.program);
	check_rules(&inode.program->frames);
	address_space_put(user.space);
	assert(!inode.refs);
	kfree(inode.program->functions);
	kfree(inode.program->frames.entries);
	kfree(inode.program);
	programs[last_number--] = NULL;
	return 0;
}
