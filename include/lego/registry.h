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

/* The linker sorts the sections by name, so these empty ones enclose the entries. */
#define registry_edge(kind, edge)                                         \
	({                                                                \
		void *const *edge__;                                      \
		asm(".pushsection .registry." #kind "." #edge ", \"a\"\n" \
		    ".balign 8\n1:\n.popsection\nleaq 1b(%%rip), %0"      \
		    : "=r"(edge__));                                      \
		edge__;                                                   \
	})

#define for_each_registered(kind, entry)                       \
	for (void *const *at_##entry = registry_edge(kind, 0); \
	     at_##entry < registry_edge(kind, 2) && ((entry) = *at_##entry); at_##entry++)

#endif
