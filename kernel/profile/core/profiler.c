/* Starts, stops, resets and pauses the profilers, and serves their verbs. */
#include <lego/kpctl.h>
#include <lego/mutex.h>
#include <lego/profile.h>
#include <lego/profile/map.h>
#include <lib/string.h>

#define VERBS COMMAND_TABLE(profile_verb, "verb", "")
#define ACTIONS "on|off|reset"

DEFINE_MUTEX(profile_control_mutex);
static int pause_depth;
static bool collecting;

int profile_pauses(void)
{
	return READ_ONCE(pause_depth);
}

bool profile_collecting(void)
{
	return READ_ONCE(collecting);
}

static void do_nothing(void *unused)
{
}

void profile_quiesce(void)
{
	int cpu;

	/* Outlasts the writers that have interrupts off, and is the fence that the others omit. */
	port_on_each_cpu(do_nothing, NULL);
	port_for_each_cpu(cpu)
		while (port_is_writing(cpu) && !port_panicking())
			port_relax();
}

static bool should_record(const struct profiler *profiler)
{
	return profiler->on && !profiler->resetting && !profile_paused();
}

/* Every flag changes before the first callback, so that all tables cover the same time. */
static void stop_profilers(void)
{
	struct profiler *profiler;
	bool any = false;

	for_each_registered(profiler, profiler) {
		profiler->stopped = profiler->recording && !should_record(profiler);
		any |= profiler->stopped;
		if (profiler->stopped) {
			WRITE_ONCE(profiler->recording, false);
			WRITE_ONCE(profiler->since, U64_MAX);
		}
	}
	if (!any)
		return;
	probes_update();
	for_each_registered(profiler, profiler)
		if (profiler->stopped && profiler->stop)
			profiler->stop();
	profile_quiesce();
	for_each_registered(profiler, profiler)
		if (profiler->stopped && profiler->flush)
			profiler->flush();
}

static void start_profilers(void)
{
	struct profiler *profiler;

	for_each_registered(profiler, profiler) {
		if (profiler->recording || !should_record(profiler))
			continue;
		WRITE_ONCE(profiler->since, port_ticks());
		__atomic_store_n(&profiler->recording, true, __ATOMIC_RELEASE);
		if (profiler->start)
			profiler->start();
	}
	probes_update();
}

static void reset_profiler(struct profiler *profiler)
{
	int cpu;

	profile_maps_clear(profiler);
	port_for_each_cpu(cpu)
		if (profiler->counts)
			memset(port_per_cpu_ptr(profiler->counts, cpu), 0, profiler->counts_size);
	if (profiler->reset)
		profiler->reset();
	profiler->resetting = false;
}

static int enable(struct output *out, struct profiler *profiler)
{
	if ((profiler->enable && profiler->enable(out)) || profile_maps_allocate(out, profiler))
		return -1;
	profiler->on = true;
	return 0;
}

int profiler_switch(struct output *out, struct profiler *chosen, enum profiler_action action)
{
	struct profiler *profiler;
	int status = 0;

	for_each_registered(profiler, profiler) {
		if (chosen ? profiler != chosen : profiler->no_switch)
			continue;
		if (action == PROFILER_ON)
			status |= enable(out, profiler);
		profiler->on &= action != PROFILER_OFF;
		profiler->resetting = action == PROFILER_RESET;
	}
	stop_profilers();
	for_each_registered(profiler, profiler)
		if (profiler->resetting)
			reset_profiler(profiler);
	start_profilers();
	return status;
}

int profile_init(struct output *out)
{
	struct profiler *profiler;

	if (probes_check(out))
		return -1;
	/* First of all, since one's init may start the others. */
	for_each_registered(profiler, profiler)
		if (profiler->on && profile_maps_allocate(out, profiler))
			return -1;
	for_each_registered(profiler, profiler)
		if (profiler->init && profiler->init(out))
			return -1;
	start_profilers();
	return 0;
}

int profile_report(struct output *out, int (*show)(struct output *out, const char *below),
		   const char *below)
{
	int status;

	mutex_lock(&profile_control_mutex);
	status = show(out, below);
	mutex_unlock(&profile_control_mutex);
	return status;
}

static void change_pause_depth(int change)
{
	const struct profiler *profiler;
	bool was_paused = profile_paused();

	WRITE_ONCE(pause_depth, max(pause_depth + change, 0));
	if (was_paused == profile_paused())
		return;
	stop_profilers();
	for_each_registered(profiler, profiler)
		if (profiler->pause_changed)
			profiler->pause_changed();
	start_profilers();
}

void profile_pause(void)
{
	mutex_lock(&profile_control_mutex);
	change_pause_depth(1);
	mutex_unlock(&profile_control_mutex);
}

void profile_resume(void)
{
	mutex_lock(&profile_control_mutex);
	change_pause_depth(-1);
	mutex_unlock(&profile_control_mutex);
}

static int pause_verb(struct output *out, int argc, const char **argv)
{
	change_pause_depth(1);
	return 0;
}
DEFINE_KPCTL_VERB(pause, pause_verb, 0, 0, "", "keep every profiler from recording; pauses nest");

static int resume_verb(struct output *out, int argc, const char **argv)
{
	if (!profile_paused())
		return fail(out, "profiling is not paused");
	change_pause_depth(-1);
	return 0;
}
DEFINE_KPCTL_VERB(resume, resume_verb, 0, 0, "", "undo one pause");

static int set_collecting(bool on)
{
	const struct profiler *profiler;
	bool changed = on != collecting;

	WRITE_ONCE(collecting, on);
	for_each_registered(profiler, profiler)
		if (profiler->collecting_changed && changed)
			profiler->collecting_changed();
	return 0;
}

static int opstart_verb(struct output *out, int argc, const char **argv)
{
	return set_collecting(true);
}
DEFINE_KPCTL_VERB(opstart, opstart_verb, 0, 0, "", "start all that optimer and trace selected");

static int opstop_verb(struct output *out, int argc, const char **argv)
{
	return set_collecting(false);
}
DEFINE_KPCTL_VERB(opstop, opstop_verb, 0, 0, "", "stop what opstart started");

int profiler_action_named(const char *word)
{
	static const char *const words[] = { "on", "off", "reset" };

	for (int action = PROFILER_ON; action <= PROFILER_RESET; action++)
		if (!strcmp(word, words[action]))
			return action;
	return -1;
}

static int all_verb(struct output *out, int argc, const char **argv)
{
	int action = profiler_action_named(argv[0]);

	if (action < 0)
		return fail(out, "unknown action '%.200s'; usage: all " ACTIONS, argv[0]);
	return profiler_switch(out, NULL, action);
}
DEFINE_KPCTL_VERB(all, all_verb, 1, 1, ACTIONS, "switch or zero every profiler");

static bool is_verb(const char *name)
{
	const struct command *verb;

	for_each_registered(profile_verb, verb)
		if (!strcmp(verb->name, name))
			return true;
	return false;
}

static struct profiler *profiler_named(const char *name)
{
	struct profiler *profiler;

	for_each_registered(profiler, profiler)
		if (!profiler->no_switch && !strcmp(profiler->name, name))
			return profiler;
	return NULL;
}

/* A profiler may have a verb of its own name, which gets all other words. */
static int dispatch(struct output *out, int argc, const char **argv)
{
	struct profiler *profiler = argc ? profiler_named(argv[0]) : NULL;
	int action = argc == 2 ? profiler_action_named(argv[1]) : -1;

	if (profiler && action >= 0)
		return profiler_switch(out, profiler, action);
	if (profiler && !is_verb(argv[0]))
		return fail(out, "unknown action '%.200s'; usage: %s " ACTIONS,
			    argc > 1 ? argv[argc - 1] : "", argv[0]);
	return command_dispatch(VERBS, out, argc, argv);
}

static int local_verb(struct output *out, int argc, const char **argv)
{
	if (!strcmp(argv[0], "local"))
		return fail(out, "`local` cannot run another `local`");
	return dispatch(out, argc, argv);
}
DEFINE_KPCTL_VERB(local, local_verb, 1, MAX_WORDS, "VERB", "keep a switch or pause to this node");

int profile_control(struct output *out, int argc, const char **argv)
{
	int status;

	mutex_lock(&profile_control_mutex);
	status = dispatch(out, argc, argv);
	mutex_unlock(&profile_control_mutex);
	return status;
}

static bool is_for_cluster(int argc, const char **argv)
{
	const struct profiler *profiler;

	if (argc == 1)
		return !strcmp(argv[0], "pause") ||
		       (!strcmp(argv[0], "resume") && profile_paused());
	if (argc != 2 || profiler_action_named(argv[1]) < 0)
		return false;
	profiler = profiler_named(argv[0]);
	return profiler ? !profiler->one_node : !strcmp(argv[0], "all");
}

/* This node stops first and starts last, so that it does not record the calls to the others. */
static int write_kpctl(struct output *out, int argc, const char **argv)
{
	const struct profile_peers *peers;
	bool stops;
	int status;

	if (!is_for_cluster(argc, argv))
		return profile_control(out, argc, argv);
	stops = !strcmp(argv[argc - 1], "pause") || !strcmp(argv[argc - 1], "off");
	status = stops ? profile_control(out, argc, argv) : 0;
	for_each_registered(profile_peers, peers)
		status |= peers->tell(out, argv[0], argc == 2 ? argv[1] : "");
	return status | (stops ? 0 : profile_control(out, argc, argv));
}

void profile_wind_up(void)
{
	const struct profiler *profiler;

	mutex_lock(&profile_control_mutex);
	set_collecting(false);
	for_each_registered(profiler, profiler)
		if (profiler->wind_up)
			profiler->wind_up();
	mutex_unlock(&profile_control_mutex);
}

static int show_verbs(struct output *out, const char *unused)
{
	const struct profiler *profiler;

	report_wait_for_turn(out);
	out_line(out, "Write one of these to /prof/kpctl:");
	command_list(VERBS, out);
	for_each_registered(profiler, profiler)
		if (!profiler->no_switch)
			out_line(out, "  %s %-*s it is %s", profiler->name,
				 35 - (int)strlen(profiler->name), ACTIONS,
				 profiler->on ? "on" : "off");
	report_end_turn(out);
	return 0;
}
DEFINE_FILE(profile_kpctl, "/prof/kpctl", "controls the profilers; read it for the verbs",
	    .show = show_verbs, .write = write_kpctl);
