/* Channel 0 of the 8254 timer. Newer machines lack it, or stop its clock. */
#ifndef ASM_PIT_H
#define ASM_PIT_H

#include <asm/processor.h>

#define PIT_HZ 1193182
#define PIT_IRQ 0
#define PIT_MAX_COUNT 0xffff
#define PIT_DATA_PORT 0x40
#define PIT_COMMAND_PORT 0x43
#define PIT_LATCH 0x00
#define PIT_ONE_SHOT 0x30

/* One interrupt after so many ticks. The counter then goes on, round and round. */
static inline void pit_start(u16 count)
{
	outb(PIT_ONE_SHOT, PIT_COMMAND_PORT);
	outb(count & 0xff, PIT_DATA_PORT);
	outb(count >> 8, PIT_DATA_PORT);
}

/* Counts up. */
static inline u32 pit_read(void)
{
	u8 low;

	outb(PIT_LATCH, PIT_COMMAND_PORT);
	low = inb(PIT_DATA_PORT);
	return PIT_MAX_COUNT - (inb(PIT_DATA_PORT) << 8 | low);
}

#endif
