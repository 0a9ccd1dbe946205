/* Pieces of what a user wrote.  <ctype.h> is no use here: its tables may not be set up yet. */
#ifndef MCXT_SPAN_H
#define MCXT_SPAN_H

#include "compiler.h"

struct span {
    const char *start;
    const char *end;
};

static inline size_t span_length(struct span span)
{
    return (size_t)(span.end - span.start);
}

static inline bool span_is_empty(struct span span)
{
    return span.start == span.end;
}

/* The first byte, or NUL if there is none. */
static inline char span_peek(struct span span)
{
    return span_is_empty(span) ? '\0' : *span.start;
}

static inline char lower_case(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? (char)(letter - 'A' + 'a') : letter;
}

/* The arguments for a "%.*s" that keeps a message to a readable length. */
#define SPAN_SHOWN(span) (int)min_size(span_length(span), 60), (span).start

struct span span_of(const char *string);
bool span_contains(struct span span, const char *part);

/* These three take no notice of letter case.  span_take() moves past the prefix, if it is there. */
bool span_is(struct span span, const char *word);
bool span_take(struct span *span, const char *prefix);
int span_index_in(struct span span, const char *const *words, size_t count); /* or -1 */

/* The word that the fewest typing mistakes would turn into the span. */
const char *span_nearest(struct span span, const char *const *words, size_t count);

/* Spaces include the invisible characters that come with text pasted from a document. */
bool span_take_space(struct span *span);
void span_skip_spaces(struct span *span);
struct span span_trim(struct span span);

enum quoting {
    NOT_QUOTED,
    QUOTED,
    QUOTE_NOT_CLOSED
};

/* If the span starts with a quotation, moves past it and gives what is inside. */
enum quoting span_take_quoted(struct span *span, struct span *inside);

#endif
