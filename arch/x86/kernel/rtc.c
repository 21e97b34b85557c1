/* The CMOS clock. */
#include <asm/processor.h>
#include <asm/user_mode.h>

#define STATUS_B 0x0b
#define COUNTS_IN_BINARY 0x04
#define NO_CLOCK 0xff
#define MAX_TRIES 100

enum {
	SECOND = 0,
	MINUTE = 2,
	HOUR = 4,
	DAY = 7,
	MONTH = 8,
	YEAR = 9
};

static u8 read_cmos(u8 index)
{
	outb(index, 0x70);
	return inb(0x71);
}

static u32 read_field(u8 index)
{
	u8 value = read_cmos(index);

	return read_cmos(STATUS_B) & COUNTS_IN_BINARY ? value : (value >> 4) * 10 + (value & 15);
}

/* Years are taken to start in March, which puts the leap day last. Good from 2000 to 2099. */
static u64 read_once(void)
{
	u32 month = read_field(MONTH), year = 2000 + read_field(YEAR) - (month < 3);
	u64 days = year * 365 + year / 4 + (153 * ((month + 9) % 12) + 2) / 5 + read_field(DAY) -
		   719484;

	return ((days * 24 + read_field(HOUR)) * 60 + read_field(MINUTE)) * 60 + read_field(SECOND);
}

u64 rtc_read_seconds(void)
{
	u64 seconds = read_once(), again;

	if (read_cmos(STATUS_B) == NO_CLOCK)
		return 0;
	/* The clock may tick between two fields. */
	for (int tries = 0; tries < MAX_TRIES && (again = read_once()) != seconds; tries++)
		seconds = again;
	return seconds;
}
