#include <lego/left_out.h>
#include <lib/string.h>

int fail_if_left_out(struct output *out, const char *kind, const char *name)
{
	for (int row = 0; build_left_out[row][0]; row++) {
		const char *listed = build_left_out[row][1];
		size_t length = strlen(listed);

		if (!strcmp(build_left_out[row][0], kind) &&
		    !strncmp(listed, name, length + (listed[length - 1] != '/')))
			return fail(out, "'%.200s' is not in this kernel; turn on %s, and rebuild",
				    name, build_left_out[row][2]);
	}
	return 0;
}
