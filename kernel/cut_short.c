/*
 * The host cuts a run short by writing a reason to the control port's scratch register, and sending
 * an NMI. A command would not do: it needs a free server, a turn on a CPU for each of its bytes,
 * and a kernel that has not hung.
 */
#include <asm/apic.h>
#include <asm/serial.h>
#include <lego/cut_short.h>
#include <lego/mutex.h>
#include <lego/node.h>
#include <lego/panic.h>
#include <lego/printk.h>
#include <lego/profile/port.h>
#include <lego/smp.h>

/* As in tools/legoprof/cluster/cut_short.py. */
#define REQUEST_PANIC 0x80
static const char *const host_reasons[] = {
	NULL, "timeout", "SIGINT", "SIGTERM", "SIGHUP", "full disk", "another node failed",
};

bool run_cut_short;

static char first_reason[CUT_SHORT_REASON_SIZE];
static struct wait_queue request_wait;
static int request_vector; /* 0 until the host can ask */
static bool requested;

void cut_short_mark(const char *reason)
{
	static bool marked;

	if (__atomic_exchange_n(&marked, true, __ATOMIC_SEQ_CST))
		return;
	format(first_reason, sizeof(first_reason), "%s", reason);
	node_note_failure(-1);
	pr_emerg("Cut short: %s\n", first_reason);
	__atomic_store_n(&run_cut_short, true, __ATOMIC_RELEASE);
}

const char *cut_short_reason(void)
{
	return is_cut_short() ? first_reason : "";
}

void cut_short_take_over(struct mutex *running, void (*hurry)(void))
{
	if (mutex_trylock(running))
		return;
	cut_short_mark("poweroff");
	if (hurry)
		hurry();
	mutex_lock(running);
}

bool cut_short_take_nmi(const struct pt_regs *regs, bool claimed)
{
	int cpu = smp_processor_id();
	u8 request, reason;

	/* On a hung CPU the request for a panic may well arrive as one with a sampler's NMI. */
	if (!READ_ONCE(request_vector) || (claimed && !is_cut_short()))
		return claimed;
	request = serial_read_scratch(SERIAL_CONTROL);
	reason = request & ~REQUEST_PANIC;
	if (!reason || reason >= ARRAY_SIZE(host_reasons))
		return claimed;
	cut_short_mark(host_reasons[reason]);
	if (request & REQUEST_PANIC)
		panic_at(regs, "the node did not power off when the run was cut short");
	if (claimed)
		return true;
	/* A program's threads show their own backtraces as they end. */
	if (!user_mode(regs) &&
	    (!cpu_runs_idle_thread(cpu) || preempt_count() >= PREEMPT_NMI + PREEMPT_IRQ))
		show_cpu(regs);
	/* An NMI may have cut into the scheduler, so it cannot wake a thread itself. */
	apic_send_ipi(cpu, request_vector);
	return true;
}

static void request_interrupt(struct pt_regs *regs)
{
	WRITE_ONCE(requested, true);
	wake_up_all(&request_wait);
}

static void power_off_on_request(void *unused)
{
	wait_event(&request_wait, READ_ONCE(requested) && is_cut_short());
	node_shutdown();
	node_power_off();
}

void cut_short_start(void)
{
	if (!serial_present(SERIAL_CONTROL))
		return;
	BUG_ON(!thread_start("cut_short", ANY_CPU, power_off_on_request, NULL));
	WRITE_ONCE(request_vector, irq_allocate(request_interrupt));
}

const char *port_partial_reason(void)
{
	if (is_cut_short())
		return cut_short_reason();
	return panic_in_progress() ? "panic" : NULL;
}
