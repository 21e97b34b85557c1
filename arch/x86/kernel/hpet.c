#include <asm/acpi.h>
#include <asm/hpet.h>
#include <asm/pgtable.h>
#include <lib/math.h>

#define FEMTOSECONDS 1000000000000000ULL
#define SHORTEST_TICK_FS 100000
#define LONGEST_TICK_FS 100000000
#define HPET_COUNTS 1
#define HPET_REPLACES_PIT 2

volatile struct hpet *hpet;
u64 hpet_hz;

void hpet_init(void)
{
	volatile struct hpet *listed;

	if (!acpi.hpet_address)
		return;
	listed = map_physical(acpi.hpet_address, sizeof(*listed));
	if (listed->femtoseconds < SHORTEST_TICK_FS || listed->femtoseconds > LONGEST_TICK_FS)
		return;
	hpet = listed;
	hpet_hz = scale(FEMTOSECONDS, 1, hpet->femtoseconds);
	hpet->config = (hpet->config & ~HPET_REPLACES_PIT) | HPET_COUNTS;
}
