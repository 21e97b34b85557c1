#include <lego/command.h>
#include <lego/left_out.h>
#include <lego/param.h>
#include <lib/string.h>
#include <lib/text.h>

static int set_choice(struct output *out, const struct param *param, const char *value)
{
	char names[128] = "";

	for (int i = 0; param->choices[i]; i++) {
		if (!strcmp(param->choices[i], value)) {
			*param->number = i;
			return 0;
		}
		format_append(names, sizeof(names), "%s%s", i ? ", " : "", param->choices[i]);
	}
	return fail(out, "%s must be one of %s, not '%.200s'", param->name, names, value);
}

static int set_list(struct output *out, const struct param *param, const char *value)
{
	struct param_list list;

	list.count = parse_number_set(value, list.values, PARAM_LIST_MAX, param->low, param->high);
	if (list.count < 0)
		return fail(
			out,
			"%s takes up to %d different numbers from %llu to %llu, with commas, not '%.200s'",
			param->name, PARAM_LIST_MAX, param->low, param->high, value);
	*param->list = list;
	return 0;
}

static int set_value(struct output *out, const struct param *param, const char *value)
{
	u64 room = param->high ?: PARAM_TEXT_MAX;

	if (param->choices)
		return set_choice(out, param, value);
	if (param->list)
		return set_list(out, param, value);
	if (param->number)
		return parse_argument(out, param->name, value, param->low, param->high,
				      param->number);
	if (strlen(value) >= room)
		return fail(out, "%s takes at most %llu characters", param->name, room - 1);
	format(param->text, room, "%s", value);
	return 0;
}

int param_set(struct output *out, const char *assignment, bool booting)
{
	const char *equals = strchr(assignment, '=');
	const struct param *param;
	char name[201];

	if (!equals)
		return fail(out, "'%.200s' is not of the form NAME=VALUE", assignment);
	for_each_registered(param, param) {
		size_t length = equals - assignment;

		if (strncmp(param->name, assignment, length) || param->name[length])
			continue;
		if (param->boot_only && !booting)
			return fail(out, "%s can be set only at boot: use --append", param->name);
		return set_value(out, param, equals + 1);
	}
	format(name, sizeof(name), "%.*s", (int)(equals - assignment), assignment);
	return fail_if_left_out(out, "param", name) ?:
		       fail(out, "unknown parameter '%s'; the command `set` lists them", name);
}

static void show_param(struct output *out, const struct param *param)
{
	char setting[256];

	format(setting, sizeof(setting), "%s=", param->name);
	if (param->choices || param->text)
		format_append(setting, sizeof(setting), "%s",
			      param->text ?: param->choices[*param->number]);
	else if (param->number)
		format_append(setting, sizeof(setting), "%llu", *param->number);
	for (int i = 0; param->list && i < param->list->count; i++)
		format_append(setting, sizeof(setting), "%s%llu", i ? "," : "",
			      param->list->values[i]);
	out_line(out, "  %-30s %s%s", setting, param->help,
		 param->boot_only ? " (at boot only)" : "");
}

static int set_command(struct output *out, int argc, const char **argv)
{
	const struct param *param;

	for (int i = 0; i < argc; i++)
		if (param_set(out, argv[i], false))
			return -1;
	if (!argc)
		for_each_registered(param, param)
			show_param(out, param);
	return 0;
}
DEFINE_COMMAND(set, set_command, 0, MAX_WORDS, "[NAME=VALUE]...", "set parameters, or list them");
