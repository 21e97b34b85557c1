/*
 * Lists that fill themselves at link time, in the order of their entries' names. A file adds to
 * one with REGISTER, and nothing else has to know of that file.
 */
#ifndef LEGO_REGISTRY_H
#define LEGO_REGISTRY_H

#include <lib/types.h>

#define REGISTER(kind, name, object)                                          \
	static const void *const registered_##kind##_##name __used __section( \
		".registry." #kind ".1." #name) = &(object)

/*
 * The linker sorts the sections by name, so these empty ones enclose the entries. The asm hides
 * from the compiler that a loop runs on beyond the first.
 */
#define registry_edge(kind, edge)                                                                  \
	({                                                                                         \
		static const void *const edge__[0] __used __section(".registry." #kind "." #edge); \
		const void *at__ = edge__;                                                         \
		__asm__("" : "+r"(at__));                                                          \
		(void *const *)at__;                                                               \
	})

#define for_each_registered(kind, entry)                       \
	for (void *const *at_##entry = registry_edge(kind, 0); \
	     at_##entry < registry_edge(kind, 2) && ((entry) = *at_##entry); at_##entry++)

#endif
