/*
 * Which row of /prof/pcache an address belongs to. This is kept apart from the program's list of
 * mappings, so that profiling cannot change which of those merge.
 */
#include <lego/mutex.h>
#include <lib/string.h>
#include <lib/text.h>

#include "../mm/vma.h"
#include "pcache_profile.h"

#define OTHER_MAPPINGS 0
#define FILE_TRANSFERS 1
#define LONGEST_SOURCE 256 /* so that files with long names stay apart */

/* A name stays while a miss is counted for it. */
static DEFINE_MUTEX(mapping_names_mutex);
static char names[PCACHE_MAX_MAPPINGS][LONGEST_SOURCE + 32];
static unsigned long keys[PCACHE_MAX_MAPPINGS]; /* spare most comparisons of names */
static unsigned int nr_names;

static unsigned int row_named(const char *name, unsigned long key)
{
	unsigned int row = 0;

	key += strlen(name);
	mutex_lock(&mapping_names_mutex);
	/* Programs map and unmap the same range over and over. */
	while (row < nr_names &&
	       (keys[row] != key || strncmp(names[row], name, sizeof(names[0]) - 1)))
		row++;
	if (row == nr_names && row < PCACHE_MAX_MAPPINGS) {
		keys[row] = key;
		format(names[row], sizeof(names[0]), "%s", name);
		make_printable(names[row]);
		WRITE_ONCE(nr_names, row + 1);
	}
	mutex_unlock(&mapping_names_mutex);
	return row < PCACHE_MAX_MAPPINGS ? row : OTHER_MAPPINGS;
}

void pcache_profile_forget_mappings(bool names_too)
{
	if (!names_too && nr_names)
		return;
	nr_names = 0;
	row_named("[all later mappings]", 0);
	row_named("[read and write]", 0);
}

static void set_row(struct range_map *rows, unsigned long start, unsigned long end,
		    unsigned int row)
{
	const struct range *low, *high;

	if (ranges_set(rows, start, end, row))
		return;
	/* Whole pieces can always go, and no row is better than a wrong one. */
	low = range_at(rows, start);
	high = range_at(rows, end - 1);
	range_map_set(rows, low ? low->start : start, high ? high->end : end, OTHER_MAPPINGS);
}

void pcache_profile_name_area(struct range_map *rows, unsigned long start, unsigned long end,
			      const char *name)
{
	set_row(rows, start, end, row_named(name, 0));
}

void pcache_profile_name_mapping(struct range_map *rows, unsigned long start, unsigned long end,
				 const char *source)
{
	char name[sizeof(names[0])];

	format(name, sizeof(name), "%.*s@0x%lx+%luK", LONGEST_SOURCE, source, start,
	       (end - start) >> 10);
	set_row(rows, start, end, row_named(name, start + end));
}

void pcache_profile_name_like(struct range_map *rows, unsigned long start, unsigned long end,
			      unsigned long model)
{
	set_row(rows, start, end, pcache_profile_mapping_of(rows, model));
}

void pcache_profile_unname(struct range_map *rows, unsigned long start, unsigned long end)
{
	set_row(rows, start, end, OTHER_MAPPINGS);
}

unsigned int pcache_profile_mapping_of(const struct range_map *rows, unsigned long address)
{
	const struct range *piece = rows ? range_at(rows, address) : NULL;

	return piece ? piece->value : rows ? OTHER_MAPPINGS : FILE_TRANSFERS;
}

const char *pcache_profile_mapping_name(unsigned int mapping)
{
	return mapping < READ_ONCE(nr_names) ? names[mapping] : NULL;
}
