/* The kit's options. Every file that uses the kit is compiled with `-include config.h`. */
#ifndef PROFILE_KIT
#define PROFILE_KIT 1

/* The Makefile reads these lines too, and leaves out the sources of one that is removed. */
#define CONFIG_PROFILING_POINTS 1
#ifndef PROFILE_KIT_POINTS_ONLY
#define CONFIG_PROFILING_KERNEL_HEATMAP 1
#define CONFIG_PROFILING_SAMPLING 1
#define CONFIG_PROFILING_TRACE 1
#endif

#define PORT_MAX_CPUS 64       /* up to 128 */
#define MAX_WORDS 16	       /* of one command */
#define HEATMAP_ADDRESSES 1024 /* on each CPU, at 24 bytes; a power of two */

#define CONFIG_PROFILING 1

#ifndef IS_ENABLED
#include <lego/kconfig.h>
#endif

#endif
