/* The registers of the high precision event timer. */
#ifndef ASM_HPET_H
#define ASM_HPET_H

#include <lib/types.h>

#define HPET_MAX_COMPARATORS 24U

struct hpet {
	u32 capabilities, femtoseconds, unused0[2];
	u32 config, unused1[55];
	u32 counter_low, counter_high, unused2[2];
	struct hpet_comparator {
		u32 config, routes;
		u32 low, high;
		u32 message, address, unused[2];
	} comparators[HPET_MAX_COMPARATORS];
};

/* NULL and 0 if there is none, or the firmware lists one that does not answer. */
extern volatile struct hpet *hpet;
extern u64 hpet_hz;

/* Starts the counter. */
void hpet_init(void);

#endif
