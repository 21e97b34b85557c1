/* A short text that is formatted once and copied often, in a few moves and with no loop. */
#ifndef TRACE_SNIPPET_H
#define TRACE_SNIPPET_H

#include <lib/trace_format.h>

#include "support.h"

struct snippet {
	char text[79];
	u8 length;
};

/* Format into SNIPPET_LINE(), then end it. */
#define SNIPPET_LINE(snippet) TRACE_LINE((snippet)->text, sizeof((snippet)->text))

/* False if the text may have been cut. */
static inline bool snippet_end(struct snippet *snippet, const struct trace_line *line)
{
	snippet->length = line->at - snippet->text;
	return line->at < line->last;
}

static inline void add_snippet(struct trace_line *line, const struct snippet *snippet)
{
	if (unlikely(line->last - line->at < (long)sizeof(*snippet))) {
		trace_line_text(line, snippet->text, WHOLE_TEXT);
		return;
	}
	memcpy(line->at, snippet, sizeof(*snippet));
	line->at += snippet->length;
}

#endif
