/* Faults that do not stop the node, to show that the soak finds them. */
#include <asm/setup.h>
#include <lego/command.h>
#include <lego/mm.h>
#include <lego/sched.h>

#define FLIP_DEADLINE_MS 10000
#define FRUITFUL_PASSES 3 /* the first may find only freed pages of an earlier program */

static int fault_leak(struct output *out, int argc, const char **argv)
{
	u64 bytes;

	if (parse_argument(out, "fault leak: BYTES", argv[0], 1, KMALLOC_MAX, &bytes))
		return -1;
	return kmalloc(bytes) ? 0 : fail(out, "out of memory");
}
DEFINE_COMMAND_OF(fault, leak, fault_leak, 1, 1, "BYTES", "allocate memory, and forget it");

static u64 flip_pages(u64 first_word)
{
	u64 flipped = 0;

	for_each_memory_range(range, &boot_info.ram) {
		for (u64 at = ALIGN(range->start, PAGE_SIZE); at + PAGE_SIZE <= range->end;
		     at += PAGE_SIZE) {
			u64 *page = phys_to_virt(at);

			if (READ_ONCE(page[0]) == first_word && ++flipped)
				page[0] ^= 1;
		}
	}
	return flipped;
}

static int fault_flip(struct output *out, int argc, const char **argv)
{
	u64 deadline = deadline_in_ms(FLIP_DEADLINE_MS), word, passes = 0;

	if (parse_argument(out, "fault flip: WORD", argv[0], 1, U64_MAX, &word))
		return -1;
	for (; passes < FRUITFUL_PASSES && !clock_passed(deadline); sleep_ms(50))
		passes += !!flip_pages(word);
	return passes ? 0 :
			fail(out, "no page started with %#llx in %d s", word,
			     FLIP_DEADLINE_MS / 1000);
}
DEFINE_COMMAND_OF(fault, flip, fault_flip, 1, 1, "WORD",
		  "flip a bit in each page of RAM that starts with WORD");
