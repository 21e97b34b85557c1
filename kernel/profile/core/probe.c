/* Connects each probe to the profilers that are attached to it and record. */
#include <lego/profile/probe.h>
#include <lego/profile/profiler.h>
#include <lib/string.h>

#define MAX_LISTENERS 32

static void probe_call_each(struct probe *probe, u64 first, u64 second, u64 third)
{
	const struct probe_listener *listener;
	u32 listeners = READ_ONCE(probe->listeners);

	for_each_registered(probe_listener, listener) {
		if (listeners & 1)
			listener->handler(probe, first, second, third);
		listeners >>= 1;
	}
}

static bool is_attached(const struct probe_listener *listener, const struct probe *probe)
{
	return !strcmp(listener->probe, probe->name);
}

void probes_update(void)
{
	const struct probe_listener *listener;
	struct probe *probe;

	for_each_registered(probe, probe) {
		probe_handler_t *call = NULL;
		u32 listeners = 0, bit = 1;

		for_each_registered(probe_listener, listener) {
			if (listener->profiler->recording && is_attached(listener, probe)) {
				call = listeners ? probe_call_each : listener->handler;
				listeners |= bit;
			}
			bit <<= 1;
		}
		WRITE_ONCE(probe->listeners, listeners);
		WRITE_ONCE(probe->call, call);
	}
}

int probes_check(struct output *out)
{
	const struct probe_listener *listener;
	const struct probe *probe;
	int count = 0;

	for_each_registered(probe_listener, listener) {
		bool found = false;

		for_each_registered(probe, probe)
			found = found || is_attached(listener, probe);
		if (!found)
			return fail(out,
				    "the profiler %s attaches to '%s', but no PROBE has that name",
				    listener->profiler->name, listener->probe);
		if (++count > MAX_LISTENERS)
			return fail(out, "profilers attach to probes more than %d times",
				    MAX_LISTENERS);
	}
	return 0;
}
