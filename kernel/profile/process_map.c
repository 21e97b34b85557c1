/* Prints the maps that count by process. A row is PROCESS;FUNCTION, or PROCESS;CALL. */
#include <lego/mm.h>
#include <lego/param.h>
#include <lego/profile/process_map.h>
#include <lego/report.h>
#include <lego/symbols.h>
#include <lib/sort.h>
#include <lib/string.h>

static u64 top = 40;

DEFINE_PARAM(processes_top, "processes.top", &top, 1, 16384, "rows in the tables by process");

void process_row_merge(void *into, const void *from)
{
	((struct process_row *)into)->ticks += ((const struct process_row *)from)->ticks;
}

void process_row_fill(struct process_row *row, u64 what)
{
	row->what = what;
	memcpy(row->name, current->name, sizeof(row->name));
}

static struct symbol function_at(unsigned long address)
{
	bool is_user = is_user_code_address(address);
	struct symbol function = { is_user ? "[user]" : "[unknown]", is_user ? 0 : -1UL, 0 };

	symbol_lookup(address, &function);
	return function;
}

static bool to_function(u64 *key, const void *unused)
{
	const struct process_row *row = container_of(key, struct process_row, head.key);

	*key += function_at(row->what).start - row->what;
	return true;
}

static int by_falling_weight(const void *left, const void *right)
{
	const struct process_row *a = left, *b = right;

	if (a->ticks != b->ticks || a->head.count != b->head.count)
		return COMPARE(b->ticks, a->ticks) ?: COMPARE(b->head.count, a->head.count);
	return strcmp(a->name, b->name) ?: COMPARE(a->what, b->what);
}

static void show_row(struct report *report, const struct process_table *table,
		     const struct process_row *row, u64 total)
{
	char name[THREAD_NAME_SIZE + SYMBOL_NAME_SIZE + 1];

	format(name, sizeof(name), "%s", row->name);
	for (char *at = name; (at = strchr(at, ';'));)
		*at = ':';
	format_append(name, sizeof(name), ";%s", table->name_of ? "" : function_at(row->what).name);
	if (table->name_of)
		table->name_of(row->what, name + strlen(name));
	table_row(report, name, row->head.count, percent_x100(row->head.count, total),
		  ticks_to_ns(row->ticks));
}

static int show_table(struct output *out, const struct process_table *table)
{
	static const struct column columns[] = { { "nr", 0 },
						 { "share(%)", 2 },
						 { "total(ns)", 0 } };
	struct map_snapshot ranked;
	struct report report;
	u64 shown = 0;

	if (profile_map_read(out, table->map, ALL_CPUS, table->name_of ? NULL : to_function, NULL,
			     &ranked))
		return -1;
	sort(ranked.rows, ranked.nr_rows, ranked.row_size, by_falling_weight);
	table_begin_columns(&report, out, table->name, table->title, 48, columns,
			    table->name_of ? 3 : 2);
	for (u32 i = 0; i < min(top, ranked.nr_rows); i++) {
		const struct process_row *row = snapshot_row(&ranked, i);

		show_row(&report, table, row, ranked.total + ranked.rest);
		shown += row->head.count;
	}
	table_rule(&report);
	if (shown < ranked.total)
		report_note(&report, "Not shown: %llu in %llu more rows.", ranked.total - shown,
			    ranked.nr_rows - top);
	snapshot_note_rest(&report, &ranked, "counts");
	report_end(&report);
	kfree(ranked.rows);
	return 0;
}

int process_maps_show(struct output *out)
{
	const struct process_table *table;

	for_each_registered(process_table, table)
		if (show_table(out, table))
			return -1;
	return 0;
}
