#include <lego/rpc/link_faults.h>
#include <lib/math.h>
#include <lib/string.h>

static bool fault_occurs(struct link_faults *faults, const u64 *percent, enum link_fault fault)
{
	bool struck = random_next(&faults->random) % 100 < percent[fault];

	faults->injected[fault] += struck;
	return struck;
}

void link_faults_pass(struct link_faults *faults, const u64 *percent, u8 *frame, u32 size,
		      link_deliver_t *deliver, void *context)
{
	if (!size || size > sizeof(faults->held) || fault_occurs(faults, percent, LINK_DROP))
		return;
	if (fault_occurs(faults, percent, LINK_CORRUPT)) {
		u64 bit = random_next(&faults->random) % (8 * size);

		frame[bit / 8] ^= 1 << bit % 8;
	}
	if (!faults->held_size && fault_occurs(faults, percent, LINK_REORDER)) {
		memcpy(faults->held, frame, faults->held_size = size);
		return;
	}
	deliver(context, frame, size);
	if (fault_occurs(faults, percent, LINK_DUPLICATE))
		deliver(context, frame, size);
	if (faults->held_size)
		deliver(context, faults->held, faults->held_size);
	faults->held_size = 0;
}
