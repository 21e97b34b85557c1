/* Included in every file. IS_ENABLED(CONFIG_X) is 1 or 0, in C and in #if alike. */
#ifndef LEGO_KCONFIG_H
#define LEGO_KCONFIG_H

/* A set option is 1, which pastes into a macro that pushes the "1" into second place. */
#define KCONFIG_SHIFT_1 unused,
#define KCONFIG_SECOND(first, second, ...) second
#define KCONFIG_CHOOSE(shift) KCONFIG_SECOND(shift 1, 0, 0)
#define KCONFIG_PASTE(value) KCONFIG_CHOOSE(KCONFIG_SHIFT_##value)
#define IS_ENABLED(option) KCONFIG_PASTE(option)

#endif
