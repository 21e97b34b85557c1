/* The layout of tables; Documentation/report.md describes the result. */
#ifndef LEGO_REPORT_H
#define LEGO_REPORT_H

#include <lego/output.h>

/* In the log, one report waits for another to end, so two never interleave. */
struct report {
	struct output *out;
	const char *name;
	u64 rows, lost;
	bool failed; /* rows are missing, so it gets no end line, and is not read as whole */
	char end_fields[160]; /* more " key=value" for the end line */

	const struct column *columns;
	int nr_columns, case_width;
};

struct column {
	const char *heading; /* "p50(ns)" */
	int decimals;	     /* values are given times 10^decimals */
};

#define NO_VALUE U64_MAX

/* For a report that lays out its own lines. It counts its rows itself, or uses report_row. */
void report_begin(struct report *report, struct output *out, const char *name);
void report_end(struct report *report);

/* Around a listing that has no end line, but whose lines could pass for a table's rows. */
void report_wait_for_turn(struct output *out);
void report_end_turn(struct output *out);

#define report_line(report, ...) out_line((report)->out, __VA_ARGS__)
#define report_row(report, ...) ((report)->rows++, report_line(report, __VA_ARGS__))
#define report_note(report, ...) report_line(report, "# " __VA_ARGS__)

/* A "Report NAME:" table, which the host tools read with no code of its own. */
#define table_begin(report, out, name, title, case_width, columns) \
	table_begin_columns(report, out, name, title, case_width, columns, ARRAY_SIZE(columns))
void table_begin_columns(struct report *report, struct output *out, const char *name,
			 const char *title, int case_width, const struct column *columns,
			 int nr_columns);
void table_row_values(struct report *report, const char *name, const u64 *values);
#define table_row(report, name, ...) table_row_values(report, name, (const u64[]){ __VA_ARGS__ })

/* Closes the rows. Notes may follow; then report_end. */
void table_rule(struct report *report);

#endif
