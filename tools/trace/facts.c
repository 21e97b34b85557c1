/* What the merge learned of the files: their clocks, their counts and their damage, as JSON. */
#include "views.h"

static void print_clock(FILE *out, const struct node *node)
{
	const struct clock_fit *fit = &node->fit;
	double at = node->pass.last_ticks ? node_uptime(node, node->pass.first_ticks) : 0;
	double on_line = clock_on_line(fit, at);
	double shift = on_line + bend_at(&node->clock.bend, on_line) - at;

	if (!node->bounds.below.messages || !node->bounds.above.messages) {
		fputs("null", out);
		return;
	}
	/* The fit says what to add to the node's clock; the reader is told how far that is ahead. */
	fprintf(out,
		"{\"at\": %.0f, \"offset\": %.1f, \"error\": %.1f, \"drift_ppm\": %.6f, "
		"\"drift_error_ppm\": %.6f, \"violation\": %.1f, \"messages\": %llu, \"bent\": %s}",
		at + shift, -shift, fit->error, (1 / (1 + fit->slope) - 1) * 1e6,
		fit->slope_error * 1e6 / (1 - CLOCK_MAX_DRIFT) / (1 - CLOCK_MAX_DRIFT),
		max(-fit->room, 0.0), node->bounds.below.messages + node->bounds.above.messages,
		node->clock.bend.knots ? "true" : "false");
}

static void print_file(FILE *out, const struct node *node)
{
	const struct trace_file *file = &node->file;

	fprintf(out,
		"\"size\": %llu, \"readable_to\": %llu, \"closed\": %s, \"nr_damages\": %llu, ",
		file->offset, file->readable_to, node->pass.closed ? "true" : "false",
		file->nr_damages);
	fprintf(out, "\"last_time\": %lld, \"damages\": [",
		node->pass.last_ticks ? node_time(node, node->pass.last_ticks) : 0);
	for (u64 i = 0; i < min(file->nr_damages, MAX_DAMAGES); i++)
		fprintf(out, "%s[%llu, %llu]", i ? ", " : "", file->damages[i].from,
			file->damages[i].to);
	fputs("], \"path\": ", out);
	json_string(out, file->path);
}

static void print_node(FILE *out, const struct node *node)
{
	fprintf(out, "{\"node\": %d, \"unit\": \"%s\", \"khz\": %llu, \"clock\": ", node->id,
		node->unit, node->khz);
	print_clock(out, node);
	fputs(", ", out);
	print_file(out, node);
	fputs(", \"cpus\": [", out);
	for (int cpu = 0; cpu < node->cpus; cpu++) {
		const struct stream *stream = &node->pass.streams[cpu];

		fprintf(out,
			"%s{\"emitted\": %llu, \"kept\": %llu, \"lost\": %llu, \"overwritten\": %llu}",
			cpu ? ", " : "", stream->account.emitted, stream->kept,
			stream->lost_marked + stream->account.overwritten,
			stream->account.overwritten);
	}
	fputs("]}", out);
}

void facts_print(FILE *out, const struct merge *merge)
{
	fprintf(out,
		"\"events\": %llu, \"late\": %llu, \"latest_by\": %lld, \"most_held\": %llu, \"nodes\": [",
		merge->events, merge->late, merge->latest_by, merge->most_held);
	for (int i = 0; i < merge->nr_nodes; i++) {
		fputs(i ? ",\n" : "", out);
		print_node(out, merge->nodes[i]);
	}
	fputs("]", out);
}
