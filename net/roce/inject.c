#include <lego/param.h>
#include <lib/string.h>

#include "inject.h"
#include "roce.h"

static u64 fault_percent[LINK_FAULTS], fault_seed = 1, faults_inbound;
static struct link_faults faults_out[MAX_NICS], faults_in[MAX_NICS];

DEFINE_PARAM(inject_link_drop, "inject.link_drop", &fault_percent[LINK_DROP], 0, 100,
	     "percent of the network's frames to drop");
DEFINE_PARAM(inject_link_corrupt, "inject.link_corrupt", &fault_percent[LINK_CORRUPT], 0, 100,
	     "percent to flip a bit in");
DEFINE_PARAM(inject_link_reorder, "inject.link_reorder", &fault_percent[LINK_REORDER], 0, 100,
	     "percent to hold back behind the next");
DEFINE_PARAM(inject_link_duplicate, "inject.link_duplicate", &fault_percent[LINK_DUPLICATE], 0, 100,
	     "percent to pass on twice");
DEFINE_PARAM(inject_link_inbound, "inject.link_inbound", &faults_inbound, 0, 1,
	     "inject those faults in frames that come in, too");
DEFINE_BOOT_PARAM(inject_link_seed, "inject.link_seed", &fault_seed, 0, U32_MAX,
		  "the seed of those faults");

void link_inject_init(void)
{
	u64 seeds = fault_seed << 8 | this_node.id;

	for (int i = 0; i < MAX_NICS; i++) {
		faults_out[i].random = random_next(&seeds);
		faults_in[i].random = random_next(&seeds);
	}
}

static bool any_fault_set(void)
{
	return fault_percent[LINK_DROP] | fault_percent[LINK_CORRUPT] |
	       fault_percent[LINK_REORDER] | fault_percent[LINK_DUPLICATE];
}

static void send_copy(void *nic, const u8 *frame, u32 size)
{
	u8 *copy = wire_begin_frame(nic);

	if (!copy)
		return;
	if (copy != frame)
		memcpy(copy, frame, size);
	nic_send(nic, size);
}

bool link_inject_send(struct nic *nic, u8 *frame, u32 size)
{
	if (likely(!any_fault_set()))
		return false;
	link_faults_pass(&faults_out[nic - network.nics], fault_percent, frame, size, send_copy,
			 nic);
	return true;
}

bool link_inject_receive(struct nic *nic, u8 *frame, u32 size, link_deliver_t *deliver)
{
	if (likely(!faults_inbound || !any_fault_set()))
		return false;
	link_faults_pass(&faults_in[nic - network.nics], fault_percent, frame, size, deliver, nic);
	return true;
}

void link_inject_report(struct report *report)
{
	static const char *const names[LINK_FAULTS] = { "injected_drop", "injected_corrupt",
							"injected_reorder", "injected_duplicate" };

	for (int fault = 0; fault < LINK_FAULTS; fault++) {
		u64 count = 0;

		for (int i = 0; i < network.nr_nics; i++)
			count += faults_out[i].injected[fault] + faults_in[i].injected[fault];
		if (count)
			table_row(report, names[fault], count);
	}
}
