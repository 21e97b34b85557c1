/* Lays out tables, and keeps two from interleaving in the log. */
#include <lego/mutex.h>
#include <lego/profile/port.h>
#include <lego/report.h>
#include <lib/string.h>

#define COLUMN_WIDTH 12
#define LONGEST_CASE (SYMBOL_NAME_SIZE + 40)

static const char dashes[] = "----------------------------------------------------------------";
static DEFINE_MUTEX(log_report_mutex);

void report_wait_for_turn(struct output *out)
{
	if (out->reaches_log)
		mutex_lock(&log_report_mutex);
}

void report_end_turn(struct output *out)
{
	if (out->reaches_log)
		mutex_unlock(&log_report_mutex);
}

void report_begin(struct report *report, struct output *out, const char *name)
{
	*report = (struct report){ .out = out, .name = name };
	report_wait_for_turn(out);
}

void report_end(struct report *report)
{
	const char *partial = port_partial_reason();

	if (port_counts_instructions())
		report_note(report,
			    "The unit is instructions, not time: one ns is one instruction.");
	else if (port_machine_name())
		report_note(report, "Times are simulated, on the machine %s.", port_machine_name());
	if (partial)
		report_note(report, "Partial: the run was cut short (%s).", partial);
	if (!report->failed)
		report_line(report, "End of %s: rows=%llu lost=%llu unit=%s%s%s", report->name,
			    report->rows, report->lost, clock_unit(), report->end_fields,
			    partial ? " partial=1" : "");
	report_end_turn(report->out);
}

static int column_width(const struct column *column)
{
	return max((int)strlen(column->heading), COLUMN_WIDTH);
}

void table_rule(struct report *report)
{
	char line[LOG_LINE_MAX];

	format(line, sizeof(line), "%.*s", report->case_width, dashes);
	for (int i = 0; i < report->nr_columns; i++)
		format_append(line, sizeof(line), "  %.*s", column_width(&report->columns[i]),
			      dashes);
	report_line(report, "%s", line);
}

void table_begin_columns(struct report *report, struct output *out, const char *name,
			 const char *title, int case_width, const struct column *columns,
			 int nr_columns)
{
	char line[LOG_LINE_MAX];

	report_begin(report, out, name);
	report->columns = columns;
	report->nr_columns = nr_columns;
	report->case_width = case_width;
	report_line(report, "Report %s: %s", name, title);
	format(line, sizeof(line), "%-*s", case_width, "case");
	for (int i = 0; i < nr_columns; i++)
		format_append(line, sizeof(line), "  %*s", column_width(&columns[i]),
			      columns[i].heading);
	report_line(report, "%s", line);
	table_rule(report);
}

void table_row_values(struct report *report, const char *name, const u64 *values)
{
	char line[LOG_LINE_MAX], number[32];

	format(line, sizeof(line), "%-*.*s", report->case_width, LONGEST_CASE, name);
	for (int i = 0; i < report->nr_columns; i++) {
		const struct column *column = &report->columns[i];
		u64 one = 1;

		for (int digit = 0; digit < column->decimals; digit++)
			one *= 10;
		if (values[i] == NO_VALUE)
			format(number, sizeof(number), "-");
		else if (one == 1)
			format(number, sizeof(number), "%llu", values[i]);
		else
			format(number, sizeof(number), "%llu.%0*llu", values[i] / one,
			       column->decimals, values[i] % one);
		format_append(line, sizeof(line), "  %*s", column_width(column), number);
	}
	report_row(report, "%s", line);
}
