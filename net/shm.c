/*
 * The transport over QEMU's ivshmem: one region that all nodes map, with a part for each link.
 * The rest is the window: a bit for each page, each memory node's lent pages, and the pcache.
 * A doorbell wakes a peer that sleeps; without one (ivshmem-plain), sleepers poll on a timer.
 */
#include <lego/drivers/pci.h>
#include <lego/node.h>
#include <lego/param.h>
#include <lego/rpc_transport.h>
#include <lego/steal.h>

#include "wake_mask.h"

#define IVSHMEM_DEVICE 0x1110
#define REGISTERS_BAR 0
#define MEMORY_BAR 2
#define REG_DOORBELL (12 / 4)

#define LINKS_START (1UL << 20)
#define LINK_SIZE (5UL << 20)

/* Both arrays are indexed by the is_server of the end that receives. */
struct shared_link {
	struct wake_mask wanted[2];
	char rows[2][RPC_ROW_SIZE] __aligned(PAGE_SIZE);
};

_Static_assert(sizeof(struct shared_link) <= LINK_SIZE, "a link outgrew its part of the region");

static volatile u32 *registers;
static char *region;
static u64 region_size;
static bool has_doorbell;
static u64 lent_size;
static struct rpc_link *attached[MAX_MEMORY_NODES + 1];

DEFINE_BOOT_PARAM(shm_lent, "shm.lent_size", &lent_size, 0, 1ULL << 40,
		  "bytes of the region for each memory node's lent pages; the same on all nodes");

static void open_window(void)
{
	u64 bits = LINKS_START + this_node.memory_nodes * LINK_SIZE;
	u64 each = ALIGN(lent_size, PAGE_SIZE);
	u64 lent = ALIGN(bits + region_size / PAGE_SIZE / 8, PAGE_SIZE);
	u64 lines = ALIGN(lent + this_node.memory_nodes * each, HUGE_PAGE_SIZE);

	if (lines > region_size)
		return;
	rpc_window = (struct rpc_window){
		region,
		lines,
		region_size,
		each ? (u64 *)(region + bits) : NULL,
		each ? lines : 0,
		.is_region = true,
		.next = this_node.id ? lent + (this_node.id - 1) * each : lines,
		.limit = this_node.id ? lent + this_node.id * each : region_size
	};
}

static void doorbell_interrupt(struct pt_regs *regs)
{
	for (int node = 1; node <= MAX_MEMORY_NODES; node++)
		if (attached[node])
			rpc_link_wake(attached[node]);
}

static int find_device(struct output *out)
{
	const struct pci_device *device = pci_enable(PCI_VENDOR_ID_REDHAT_QUMRANET, IVSHMEM_DEVICE);

	if (device) {
		registers = pci_map_bar(device, REGISTERS_BAR, NULL);
		region = pci_map_bar(device, MEMORY_BAR, &region_size);
	}
	if (!registers || !region)
		return fail(out,
			    "the shm transport needs an ivshmem device, and this machine has none");
	has_doorbell = pci_route_msix(device, 0, 0, doorbell_interrupt);
	open_window();
	return 0;
}

static int shm_attach(struct rpc_link *link, struct output *out)
{
	u64 end = LINKS_START + link->memory_node * LINK_SIZE;
	struct shared_link *shared;

	if (this_node.role == ROLE_BOTH)
		return fail(out,
			    "the shm transport joins separate machines; role=both takes loopback");
	if (!region && find_device(out))
		return -1;
	if (end > region_size)
		return fail(out, "memory node %d needs an ivshmem region of %llu MiB, not %llu MiB",
			    link->memory_node, end >> 20, region_size >> 20);
	shared = (struct shared_link *)(region + end - LINK_SIZE);
	link->private = shared;
	link->incoming = shared->rows[link->is_server];
	link->outgoing = shared->rows[!link->is_server];
	link->poll_interval_ns = has_doorbell ? 0 : NSEC_PER_MSEC;
	WRITE_ONCE(attached[link->memory_node], link);
	return 0;
}

/* The host is apt to run whoever it wakes on the ringer's own core. */
static noinline void ring_doorbell(int node)
{
	struct steal_mark began = steal_mark();

	registers[REG_DOORBELL] = node << 16;
	if (began.ticks)
		steal_count_beyond(began, 0);
}

static void shm_transmit(struct rpc_link *link, int slot)
{
	struct shared_link *shared = link->private;

	if (wake_mask_take(&shared->wanted[!link->is_server], slot, !link->is_server))
		ring_doorbell(link->is_server ? PROCESSOR_NODE : link->memory_node);
}

static void shm_want_wakeup(struct rpc_link *link, u32 slots, bool wanted)
{
	struct shared_link *shared = link->private;

	wake_mask_change(&shared->wanted[link->is_server], slots, wanted);
}

DEFINE_RPC_TRANSPORT(shm, .shares_memory = true, .attach = shm_attach, .transmit = shm_transmit,
		     .want_wakeup = shm_want_wakeup, .read = rpc_read_window);
