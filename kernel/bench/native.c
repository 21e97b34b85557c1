/* How the harness fits into this kernel: pinning, the watchdog, the boot and a run's early end. */
#include <lego/bench.h>
#include <lego/cut_short.h>
#include <lego/node.h>
#include <lego/sched.h>
#include <lego/watchdog.h>

int port_bench_begin(void)
{
	watchdog_pause();
	return thread_pin(0);
}

void port_bench_end(int pinned_before)
{
	thread_pin(pinned_before);
	watchdog_resume();
}

static void end_benchmark(void)
{
	cut_short_take_over(&bench_mutex, NULL);
}
DEFINE_UNFINISHED_WORK(end_benchmark);

int bench_run_at_boot(struct output *out)
{
	return this_node.run_boot_benchmarks ? bench_command(out, 1, (const char *[]){ "boot" }) :
					       0;
}
