#include <asm/apic.h>
#include <lego/node.h>
#include <lego/panic.h>
#include <lego/spin_wait.h>
#include <lego/spinlock.h>
#include <lego/timer.h>

struct timer_queue {
	spinlock_t lock;
	struct list_head timers; /* by deadline */
	struct timer *running;

	u64 programmed; /* own CPU, interrupts off: when the hardware will fire, or 0 */
};

static DEFINE_PER_CPU(struct timer_queue, timer_queue);

static void start_hardware(u64 deadline)
{
	s64 ticks = deadline - clock_ticks();
	u64 count = ticks > 0 ? scale(ticks, clock_info.timer_khz, clock_info.khz) : 0;

	/* Late by a hair rather than early, which would cost a second interrupt. */
	apic_timer_start(min(count + count / 4096 + 1, (u64)U32_MAX));
}

/* Setting the hardware is dear under an emulator, so an early interrupt is left to happen. */
static void fire_by(struct timer_queue *queue, u64 deadline)
{
	if (queue->programmed && queue->programmed <= deadline)
		return;
	queue->programmed = deadline;
	start_hardware(deadline);
}

static struct list_head *first_due_after(struct timer_queue *queue, u64 deadline)
{
	struct list_head *end = &queue->timers;
	struct timer *timer;

	/* Many waits have the same length, so the newest is usually the last. */
	if (list_empty(end) || container_of(end->prev, struct timer, node)->deadline <= deadline)
		return end;
	list_for_each_entry(timer, end, node)
		if (timer->deadline > deadline)
			break;
	return &timer->node;
}

void timer_start(struct timer *timer, u64 deadline)
{
	struct timer_queue *queue;
	unsigned long flags;

	local_irq_save(flags);
	queue = this_cpu_ptr(&timer_queue);
	spin_lock(&queue->lock);
	BUG_ON(timer->pending);
	if (!queue->timers.next)
		list_init(&queue->timers);
	timer->cpu = smp_processor_id();
	timer->deadline = deadline;
	timer->pending = true;
	list_add_tail(&timer->node, first_due_after(queue, deadline));
	fire_by(queue, deadline);
	spin_unlock_irqrestore(&queue->lock, flags);
}

static void remove_timer(struct timer *timer)
{
	if (timer->pending)
		list_del(&timer->node);
	timer->pending = false;
}

void timer_cancel(struct timer *timer)
{
	struct timer_queue *queue = per_cpu_ptr(&timer_queue, timer->cpu);
	struct spin_wait wait = { 0 };

	for (;;) {
		unsigned long flags;
		bool running;

		spin_lock_irqsave(&queue->lock, flags);
		remove_timer(timer);
		running = queue->running == timer;
		spin_unlock_irqrestore(&queue->lock, flags);
		if (!running)
			return;
		if (!spin_or_nap(&wait))
			panic("timer function %ps does not return", timer->function);
	}
}

static void timer_interrupt(struct pt_regs *regs)
{
	struct timer_queue *queue = this_cpu_ptr(&timer_queue);
	u64 now = clock_ticks();

	spin_lock(&queue->lock);
	/* Keeps the functions from setting the hardware: we do that once, at the end. */
	queue->programmed = 1;
	while (queue->timers.next && !list_empty(&queue->timers)) {
		struct timer *timer = list_first_entry(&queue->timers, struct timer, node);

		if (timer->deadline > now) {
			queue->programmed = timer->deadline;
			start_hardware(timer->deadline);
			spin_unlock(&queue->lock);
			return;
		}
		remove_timer(timer);
		queue->running = timer;
		spin_unlock(&queue->lock);
		timer->function(timer, regs);
		spin_lock(&queue->lock);
		queue->running = NULL;
	}
	queue->programmed = 0;
	spin_unlock(&queue->lock);
}

void cpu_nap(u64 ticks, bool allow_interrupts)
{
	struct timer_queue *queue = this_cpu_ptr(&timer_queue);

	if (!under_hypervisor() || simulated() || in_nmi())
		return;
	if (allow_interrupts) {
		fire_by(queue, clock_ticks() + ticks);
		preempt_count_add(1);
		halt_until_interrupt();
		preempt_count_add(-1);
		return;
	}
	/* The task priority holds back every interrupt but the one that ends the nap. */
	write_cr(8, (VECTOR_END_NAP >> 4) - 1);
	apic_timer_set_vector(VECTOR_END_NAP);
	start_hardware(clock_ticks() + ticks);
	halt_until_interrupt();
	apic_timer_set_vector(VECTOR_TIMER);
	if (queue->programmed)
		start_hardware(queue->programmed);
	write_cr(8, 0);
}

void timer_init(void)
{
	irq_set_handler(VECTOR_TIMER, timer_interrupt);
}
