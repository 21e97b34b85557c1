/* /prof/kpoprofile: text written there becomes a marker in whatever is being collected. */
#include <lego/files.h>
#include <lego/kpctl.h>
#include <lego/mutex.h>
#include <lib/string.h>

static int write_marker(struct output *out, int argc, const char **argv)
{
	const struct profiler *profiler;
	char text[MARKER_MAX + 2] = "";
	bool recorded = false;

	for (int i = 0; i < argc; i++)
		format_append(text, sizeof(text), "%s%s", i ? " " : "", argv[i]);
	if (!text[0] || strlen(text) > MARKER_MAX)
		return fail(out, "a marker has 1 to %d bytes; usage: echo TEXT > /prof/kpoprofile",
			    MARKER_MAX);
	mutex_lock(&profile_control_mutex);
	for_each_registered(profiler, profiler)
		recorded |= profiler->marker && profiler->recording && profiler->marker(text);
	mutex_unlock(&profile_control_mutex);
	if (!recorded)
		out_line(out, "The marker is not recorded: nothing is being collected.");
	return 0;
}
DEFINE_FILE(profile_marker, "/prof/kpoprofile", "text written here becomes a marker",
	    .write = write_marker);
