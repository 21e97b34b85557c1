/* `load mixed`: every CPU computes, allocates, takes each kind of lock and makes RPCs. */
#include <lego/load.h>
#include <lego/mm.h>
#include <lego/mutex.h>
#include <lego/node.h>
#include <lego/profile.h>
#include <lego/rpc.h>
#include <lego/rpc/echo.h>
#include <lego/smp.h>

static DEFINE_SPINLOCK(load_counter_lock);
static DEFINE_MUTEX(load_journal_mutex);
static DEFINE_RWLOCK(load_table_lock);

static noinline void load_compute(void)
{
	PROFILE_POINT(load_compute);

	load_burn(20000);
}

static noinline void load_count(void)
{
	spin_lock(&load_counter_lock);
	load_burn(2000);
	spin_unlock(&load_counter_lock);
}

static noinline void load_write_journal(void)
{
	mutex_lock(&load_journal_mutex);
	load_burn(4000);
	mutex_unlock(&load_journal_mutex);
}

static noinline void load_read_table(void)
{
	read_lock(&load_table_lock);
	load_burn(3000);
	read_unlock(&load_table_lock);
}

static noinline void load_update_table(void)
{
	write_lock(&load_table_lock);
	load_burn(3000);
	write_unlock(&load_table_lock);
}

static noinline int load_call(struct output *out, u64 turn)
{
	struct echo_message request = { turn % 2 ? PAGE_SIZE : ECHO_MIN_REPLY, turn };
	int node = 1 + turn % this_node.memory_nodes, result = -ENOMEM;
	void *reply = kmalloc(request.reply_length);

	if (!reply)
		return fail(out, "load mixed: out of memory");
	result = rpc_call(node, RPC_ECHO, &request, sizeof(request), reply, request.reply_length,
			  RPC_DEFAULT_DEADLINE);
	if (result >= 0 &&
	    !echo_reply_is_right(&request, echo_checksum(&request, sizeof(request)), reply, true))
		result = -EBADMSG;
	kfree(reply);
	return result < 0 ?
		       fail(out, "load mixed: memory node %d %s", node, rpc_error_text(result)) :
		       0;
}

static int mixed_step(struct output *out, int cpu, u64 turn)
{
	load_compute();
	load_count();
	if (turn % 4 == 0)
		load_write_journal();
	if (turn % 8 == 0)
		load_update_table();
	else
		load_read_table();
	return node_has_role(ROLE_PROCESSOR) && this_node.memory_nodes ? load_call(out, turn) : 0;
}

static int load_mixed(struct output *out, int argc, const char **argv)
{
	return load_run(out, argc, argv, online_cpus, mixed_step);
}
DEFINE_WORKLOAD(mixed, load_mixed, "keep every CPU, several locks and the RPC path busy");
