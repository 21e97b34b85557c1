/* `load split`: one CPU's time goes to three functions, at 60, 30 and 10 percent. */
#include <lego/load.h>
#include <lego/smp.h>

/* A round is far shorter than a host's time slice, and far longer than the calls in it. */
#define TURNS_PER_PERCENT 1000

/* The same alignment gives each loop the same speed. */
#define DEFINE_SHARE(name, percent)                     \
	static noinline __aligned(64) void name(void)   \
	{                                               \
		load_burn((percent)*TURNS_PER_PERCENT); \
	}

DEFINE_SHARE(load_sixty, 60)
DEFINE_SHARE(load_thirty, 30)
DEFINE_SHARE(load_ten, 10)

static int split_step(struct output *out, int cpu, u64 turn)
{
	load_sixty();
	load_thirty();
	load_ten();
	return 0;
}

static int load_split(struct output *out, int argc, const char **argv)
{
	return load_run(out, argc, argv, cpu_bit(num_node_cpus() - 1), split_step);
}
DEFINE_WORKLOAD(split, load_split,
		"60% load_sixty, 30% load_thirty, 10% load_ten, on the last CPU");
