/*
 * Which row of /prof/pcache an address belongs to. This is kept apart from the program's list of
 * mappings, so that profiling cannot change which of those merge.
 */
#include <lib/range_map.h>
#include <lib/string.h>

#include "pcache_profile.h"

#define OTHER_MAPPINGS 0
#define LONGEST_SOURCE 256 /* a whole path, so that files with long names stay apart */
#define MAX_PIECES 8192

/* Changed only under the address space's lock. A name stays while a miss is counted for it. */
static char names[PCACHE_MAX_MAPPINGS][LONGEST_SOURCE + 32] = { [OTHER_MAPPINGS] =
									"[all later mappings]" };
static unsigned long keys[PCACHE_MAX_MAPPINGS]; /* spare most comparisons of names */
static unsigned int nr_names;
static struct range pieces[MAX_PIECES];
static struct range_map rows = { pieces, 0, MAX_PIECES };

void pcache_profile_forget_mappings(bool names_too)
{
	if (names_too || !nr_names)
		nr_names = OTHER_MAPPINGS + 1;
	rows.count = 0;
}

static unsigned int row_named(const char *name, unsigned long key)
{
	/* Programs map and unmap the same range over and over. */
	for (unsigned int row = OTHER_MAPPINGS + 1; row < nr_names; row++)
		if (keys[row] == key && !strcmp(names[row], name))
			return row;
	if (nr_names == PCACHE_MAX_MAPPINGS)
		return OTHER_MAPPINGS;
	keys[nr_names] = key;
	format(names[nr_names], sizeof(names[0]), "%s", name);
	return nr_names++;
}

static void set_row(unsigned long start, unsigned long end, unsigned int row)
{
	const struct range *low, *high;

	if (range_map_set(&rows, start, end, row))
		return;
	/* Whole pieces can always go, and no row is better than a wrong one. */
	low = range_at(&rows, start);
	high = range_at(&rows, end - 1);
	range_map_set(&rows, low ? low->start : start, high ? high->end : end, OTHER_MAPPINGS);
}

void pcache_profile_name_area(unsigned long start, unsigned long end, const char *name)
{
	set_row(start, end, row_named(name, 0));
}

void pcache_profile_name_mapping(unsigned long start, unsigned long end, const char *source)
{
	char name[sizeof(names[0])];

	format(name, sizeof(name), "%.*s@0x%lx+%luK", LONGEST_SOURCE, source, start,
	       (end - start) >> 10);
	set_row(start, end, row_named(name, start + end));
}

void pcache_profile_name_like(unsigned long start, unsigned long end, unsigned long model)
{
	set_row(start, end, pcache_profile_mapping_of(model));
}

void pcache_profile_unname(unsigned long start, unsigned long end)
{
	set_row(start, end, OTHER_MAPPINGS);
}

unsigned int pcache_profile_mapping_of(unsigned long address)
{
	const struct range *piece = range_at(&rows, address);

	return piece ? piece->value : OTHER_MAPPINGS;
}

const char *pcache_profile_mapping_name(unsigned int mapping)
{
	return mapping < nr_names ? names[mapping] : NULL;
}
