/*
 * When the network runs. A thread that waits for a frame polls the cards itself, with their
 * interrupts off. They come back on when a waiter goes to sleep, or a tick finds that nobody has
 * polled. The tick also drives retransmission, and stops when there is nothing to do.
 */
#include <lego/profile.h>
#include <lego/timer.h>
#include <lib/crc32.h>

#include "roce.h"

#define TICK_MS 2

struct network network;

static bool interrupts_off, ticking;
static bool polled; /* atomic: since the last tick */
static bool waking; /* atomic */

static void tick(struct timer *timer, struct pt_regs *regs);
static struct timer tick_timer = { .function = tick };

unsigned long network_enter(void)
{
	unsigned long flags;

	spin_lock_irqsave(&network.lock, flags);
	return flags;
}

static void keep_ticking(void)
{
	if (!ticking)
		timer_start(&tick_timer, deadline_in_ms(TICK_MS));
	ticking = true;
}

/* The RPC core polls as it wakes, which can bring more to wake: that is a loop, not a recursion. */
static void wake_links(void)
{
	while (__atomic_load_n(&network.links_to_wake, __ATOMIC_SEQ_CST) &&
	       !__atomic_exchange_n(&waking, true, __ATOMIC_SEQ_CST)) {
		u32 nodes = __atomic_exchange_n(&network.links_to_wake, 0, __ATOMIC_SEQ_CST);
		struct connection *each;

		for_each_connection(each)
			if (nodes & 1U << each->link->memory_node)
				rpc_link_wake(each->link);
		__atomic_store_n(&waking, false, __ATOMIC_SEQ_CST);
	}
}

void network_leave(unsigned long flags)
{
	u32 nics = network.nics_to_flush;
	int index;

	network.nics_to_flush = 0;
	preempt_disable();
	spin_unlock(&network.lock);
	for_each_set_bit(index, nics)
		nic_flush(&network.nics[index]);
	wake_links();
	local_irq_restore(flags);
	preempt_enable();
}

void network_progress(void)
{
	u64 now = clock_ticks();
	struct connection *each;

	for_each_connection(each) {
		connection_progress(each, now);
		if (each->state == CONNECTING ||
		    (each->state == CONNECTED && !roce_all_acknowledged(&each->qp)))
			keep_ticking();
	}
}

static void poll_nics(void)
{
	PROFILE_POINT(roce_receive);

	for (int i = 0; i < network.nr_nics; i++)
		nic_receive(&network.nics[i], wire_take_frame);
	network_progress();
}

static void set_interrupts(bool on)
{
	if (interrupts_off != on)
		return;
	interrupts_off = !on;
	for (int i = 0; i < network.nr_nics; i++)
		nic_interrupts(&network.nics[i], on);
}

static __always_inline bool has_sleepers(void)
{
	struct connection *each;

	for_each_connection(each)
		if (READ_ONCE(each->wanted))
			return true;
	return false;
}

void network_poll(void)
{
	bool has_work = !READ_ONCE(interrupts_off) && !has_sleepers();
	unsigned long flags;

	if (!READ_ONCE(polled))
		WRITE_ONCE(polled, true);
	for (int i = 0; i < network.nr_nics; i++)
		has_work |= nic_has_frames(&network.nics[i]);
	if (!has_work)
		return;
	flags = network_enter();
	if (!interrupts_off && !has_sleepers()) {
		set_interrupts(false);
		keep_ticking();
	}
	poll_nics();
	network_leave(flags);
}

void network_want_interrupts(void)
{
	unsigned long flags = network_enter();

	set_interrupts(true);
	network_leave(flags);
}

static void tick(struct timer *timer, struct pt_regs *regs)
{
	unsigned long flags = network_enter();

	ticking = false;
	if (!__atomic_exchange_n(&polled, false, __ATOMIC_RELAXED))
		set_interrupts(true);
	if (interrupts_off)
		keep_ticking();
	poll_nics();
	network_leave(flags);
}

static void nic_interrupt(struct pt_regs *regs)
{
	unsigned long flags = network_enter();

	poll_nics();
	network_leave(flags);
}

int network_start(struct output *out)
{
	int found = 0, error = 0;
	unsigned long flags;

	if (network.nr_nics)
		return 0;
	crc32_init();
	while (found < MAX_NICS && !(error = nic_open(&network.nics[found], found, nic_interrupt)))
		found++;
	if (error == -ENOMEM)
		return fail(out, "out of memory for network card %d", found);
	if (!found)
		return fail(out, "the roce transport needs a virtio-net-pci device with "
				 "disable-legacy=on, and this machine has none");
	if (wire_configure(out))
		return -1;
	flags = network_enter();
	network.nr_nics = found;
	network_leave(flags);
	return 0;
}
