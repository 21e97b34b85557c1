/* Parameters: NAME=VALUE on the kernel command line, or `set NAME=VALUE` on the console. */
#ifndef LEGO_PARAM_H
#define LEGO_PARAM_H

#include <lego/output.h>
#include <lego/registry.h>

#define PARAM_LIST_MAX 8
#define PARAM_TEXT_MAX 64

struct param_list {
	u64 values[PARAM_LIST_MAX];
	int count;
};

/* Has one of number, list and text. With choices, the number is the index of the chosen word. */
struct param {
	const char *name, *help;
	bool boot_only;
	u64 low, high;
	u64 *number;
	const char *const *choices;
	struct param_list *list;
	char *text; /* `high` bytes, or else PARAM_TEXT_MAX */
};

#define DEFINE_PARAM_OF(id, ...)                                \
	static const struct param param_##id = { __VA_ARGS__ }; \
	REGISTER(param, id, param_##id)

#define DEFINE_PARAM(id, name, variable, low, high, help) \
	DEFINE_PARAM_OF(id, name, help, false, low, high, .number = variable)
#define DEFINE_BOOT_PARAM(id, name, variable, low, high, help) \
	DEFINE_PARAM_OF(id, name, help, true, low, high, .number = variable)
#define DEFINE_LIST_PARAM(id, name, variable, low, high, help) \
	DEFINE_PARAM_OF(id, name, help, false, low, high, .list = variable)
#define DEFINE_BOOT_TEXT(id, name, variable, help) \
	DEFINE_PARAM_OF(id, name, help, true, .high = sizeof(variable), .text = variable)
#define DEFINE_BOOT_CHOICE(id, name, variable, help, ...)         \
	DEFINE_PARAM_OF(id, name, help, true, .number = variable, \
			.choices = (const char *const[]){ __VA_ARGS__, NULL })

/* Applies "NAME=VALUE". Prints the error and returns -1 if it is wrong, and changes nothing. */
int param_set(struct output *out, const char *assignment, bool booting);

#endif
