/* The CMOS clock. */
#include <asm/processor.h>
#include <asm/user_mode.h>

#define RTC_REG_B 0x0b
#define RTC_DM_BINARY 0x04
#define NO_CLOCK 0xff
#define MAX_TRIES 100

enum {
	RTC_SECONDS = 0,
	RTC_MINUTES = 2,
	RTC_HOURS = 4,
	RTC_DAY_OF_MONTH = 7,
	RTC_MONTH = 8,
	RTC_YEAR = 9
};

static u8 read_cmos(u8 index)
{
	outb(index, 0x70);
	return inb(0x71);
}

static u32 read_field(u8 index)
{
	u8 value = read_cmos(index);

	return read_cmos(RTC_REG_B) & RTC_DM_BINARY ? value : (value >> 4) * 10 + (value & 15);
}

/* Years are taken to start in March, which puts the leap day last. Good from 2000 to 2099. */
static u64 read_once(void)
{
	u32 month = read_field(RTC_MONTH), year = 2000 + read_field(RTC_YEAR) - (month < 3);
	u64 days = year * 365 + year / 4 + (153 * ((month + 9) % 12) + 2) / 5 +
		   read_field(RTC_DAY_OF_MONTH) - 719484;

	return ((days * 24 + read_field(RTC_HOURS)) * 60 + read_field(RTC_MINUTES)) * 60 +
	       read_field(RTC_SECONDS);
}

u64 rtc_read_seconds(void)
{
	u64 seconds = read_once(), again;

	if (read_cmos(RTC_REG_B) == NO_CLOCK)
		return 0;
	/* The clock may tick between two fields. */
	for (int tries = 0; tries < MAX_TRIES && (again = read_once()) != seconds; tries++)
		seconds = again;
	return seconds;
}
