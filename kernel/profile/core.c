/* Starts the facilities, pauses them all at once, and serves /prof/kpctl. */
#include <lego/files.h>
#include <lego/kpctl.h>
#include <lego/mutex.h>
#include <lego/profile.h>
#include <lego/report.h>

#define VERBS COMMAND_TABLE(profile_verb, "verb", "")

DEFINE_MUTEX(profile_control_mutex);
static int pause_depth;
static bool collecting;

int profile_init(struct output *out)
{
	const struct profile_facility *facility;

	for_each_registered(profile_facility, facility)
		if (facility->init && facility->init(out))
			return -1;
	return 0;
}

bool profile_paused(void)
{
	return READ_ONCE(pause_depth);
}

static void change_pause_depth(int change)
{
	const struct profile_facility *facility;
	bool was_paused = profile_paused();

	WRITE_ONCE(pause_depth, max(pause_depth + change, 0));
	for_each_registered(profile_facility, facility)
		if (facility->pause_changed && was_paused != profile_paused())
			facility->pause_changed();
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

bool profile_collecting(void)
{
	return READ_ONCE(collecting);
}

static int set_collecting(bool on)
{
	const struct profile_facility *facility;
	bool changed = on != collecting;

	WRITE_ONCE(collecting, on);
	for_each_registered(profile_facility, facility)
		if (facility->collecting_changed && changed)
			facility->collecting_changed();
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

int profile_control(struct output *out, int argc, const char **argv)
{
	int status;

	mutex_lock(&profile_control_mutex);
	status = command_dispatch(VERBS, out, argc, argv);
	mutex_unlock(&profile_control_mutex);
	return status;
}

void profile_wind_up(void)
{
	profile_control(&log_output, 1, (const char *[]){ "opstop" });
}

static int show_verbs(struct output *out, const char *unused)
{
	report_wait_for_turn(out);
	out_line(out, "Write one of these to /prof/kpctl:");
	command_list(VERBS, out);
	report_end_turn(out);
	return 0;
}
DEFINE_FILE(profile_kpctl, "/prof/kpctl", "controls the profilers; read it for the verbs",
	    .show = show_verbs, .write = profile_control);
