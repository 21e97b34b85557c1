/* The kit as a Linux module. Write a command to /proc/legoprof, and read its result in dmesg. */
#include <asm/irq_regs.h>
#include <linux/cpu.h>
#include <linux/kallsyms.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/slab.h>
#include <linux/stacktrace.h>
#include <linux/utsname.h>

#include <lego/kit.h>

MODULE_LICENSE("GPL"); /* Linux offers its timers and symbols to no other kind */

static char arena[4 << 20];
static DEFINE_PER_CPU(struct hrtimer, timers);
static DEFINE_XARRAY(names); /* by their functions' addresses */

/* clang-format off */
int port_nr_cpus(void) { return num_online_cpus(); }
int port_cpu_id(void) { return raw_smp_processor_id(); }
void port_on_each_cpu(void (*function)(void *), void *data) { on_each_cpu(function, data, true); }
u64 port_ticks(void) { return ktime_get_mono_fast_ns(); }
u64 port_ticks_khz(void) { return NSEC_PER_MSEC; }
unsigned long port_irq_save(void) { unsigned long flags; local_irq_save(flags); return flags; }
void port_irq_restore(unsigned long flags) { local_irq_restore(flags); }
void *port_alloc(size_t size) { return profile_arena_alloc(size); }
void port_free(void *memory) { profile_arena_free(memory); }
void port_write_line(const char *line) { pr_info("%s\n", line); }
int port_task_id(void) { return current->pid; }
const char *port_task_name(void) { return current->comm; }

int port_task_pid(void) { return current->tgid; }
unsigned int port_context(void) { return in_nmi() ? PORT_IN_NMI : in_task() ? 0 : PORT_IN_IRQ; }
void port_relax(void) { schedule_timeout_uninterruptible(1); }
int port_bench_begin(void) { migrate_disable(); return 0; }
void port_bench_end(int token) { migrate_enable(); }
bool port_cpu_is_idle(void) { return is_idle_task(current); }
unsigned long port_regs_ip(const port_regs_t *regs) { return ((const struct pt_regs *)regs)->ip; }
unsigned int port_mapping(unsigned long address) { return address < TASK_SIZE_MAX; }
void port_timer_stop(void) { hrtimer_cancel(this_cpu_ptr(&timers)); }
/* clang-format on */

void port_timer_start(u64 deadline)
{
	hrtimer_start(this_cpu_ptr(&timers), deadline, HRTIMER_MODE_ABS_PINNED_HARD);
}

static enum hrtimer_restart timer_expired(struct hrtimer *timer)
{
	profile_timer_expired(get_irq_regs());
	return HRTIMER_NORESTART;
}

int port_timer_init(void)
{
	int cpu;

	for_each_online_cpu(cpu) {
		hrtimer_init(&per_cpu(timers, cpu), CLOCK_MONOTONIC, HRTIMER_MODE_ABS_PINNED_HARD);
		per_cpu(timers, cpu).function = timer_expired;
	}
	return 0;
}

/* A module can walk only its own stack, which leads through the interrupt to what it stopped. */
int port_backtrace(const port_regs_t *regs, unsigned long *frames, int capacity, bool *cut)
{
	unsigned long start = regs ? port_regs_ip(regs) : _RET_IP_;
	int count = stack_trace_save(frames, capacity, 0), at = 0, depth = 1;

	while (at < count && frames[at] != start)
		at++;
	*cut = count == capacity || at == count;
	frames[0] = start - !regs;
	while (++at < count)
		frames[depth++] = frames[at] - 1;
	return depth;
}

bool port_symbol(unsigned long address, struct symbol *symbol)
{
	char text[KSYM_SYMBOL_LEN], *plus, *name;
	unsigned long offset;

	sprint_symbol(text, address);
	plus = strchr(text, '+');
	if (!plus || sscanf(plus, "+%lx/%lx", &offset, &symbol->size) != 2)
		return false;
	symbol->start = address - offset;
	if (!xa_load(&names, symbol->start)) {
		name = kmemdup_nul(text, plus - text, GFP_KERNEL);
		if (xa_insert(&names, symbol->start, name, GFP_KERNEL))
			kfree(name);
	}
	symbol->name = xa_load(&names, symbol->start);
	return symbol->name;
}

static void drain(struct work_struct *work)
{
	if (profile_drain() != U64_MAX)
		port_wake_drain();
}
static DECLARE_DELAYED_WORK(drain_work, drain);

void port_wake_drain(void)
{
	schedule_delayed_work(&drain_work, 1);
}

static ssize_t write_command(struct file *file, const char __user *text, size_t size, loff_t *at)
{
	char *line = memdup_user_nul(text, min(size, PAGE_SIZE));
	int status;

	if (IS_ERR(line))
		return PTR_ERR(line);
	status = profile_kit_command(strim(line));
	kfree(line);
	return status ? -EINVAL : size;
}

static void stop(void)
{
	unsigned long address;
	char *name;

	profile_kit_finish();
	cancel_delayed_work_sync(&drain_work);
	cpu_hotplug_enable();
	xa_for_each(&names, address, name) kfree(name);
	xa_destroy(&names);
}

static int __init load(void)
{
	static const struct proc_ops operations = { .proc_write = write_command };

	cpu_hotplug_disable();
	profile_arena_init(arena, sizeof(arena));
	profile_kit_header(init_utsname()->release);
	if (cpumask_last(cpu_online_mask) != num_online_cpus() - 1)
		port_write_line("error: the kit needs the online CPUs to be the first ones");
	else if (!profile_kit_init() && proc_create("legoprof", 0200, NULL, &operations))
		return 0;
	stop();
	return -EINVAL;
}
module_init(load);

static void __exit unload(void)
{
	remove_proc_entry("legoprof", NULL);
	stop();
}
module_exit(unload);
