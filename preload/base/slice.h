/* Pieces of what a user wrote.  <ctype.h> is no use here: its tables may not be set up yet. */
#ifndef MCXT_SLICE_H
#define MCXT_SLICE_H

#include "compiler.h"

struct slice {
    const char *start;
    const char *end;
};

static inline size_t slice_length(struct slice slice)
{
    return (size_t)(slice.end - slice.start);
}

static inline bool slice_is_empty(struct slice slice)
{
    return slice.start == slice.end;
}

/* The first byte, or NUL if there is none. */
static inline char slice_peek(struct slice slice)
{
    return slice_is_empty(slice) ? '\0' : *slice.start;
}

static inline char lower_case(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? (char)(letter - 'A' + 'a') : letter;
}

/* The arguments for a "%.*s" that keeps a message to a readable length. */
#define SLICE_SHOWN(slice) (int)min_size(slice_length(slice), 60), (slice).start

struct slice slice_of(const char *string);
bool slice_contains(struct slice slice, const char *part);

/*
 * These three take no notice of letter case.  slice_take() moves past the prefix, if it is there.
 */
bool slice_is(struct slice slice, const char *word);
bool slice_take(struct slice *slice, const char *prefix);
int slice_index_in(struct slice slice, const char *const *words, size_t count); /* or -1 */

/* The word that the fewest typing mistakes would turn into the slice. */
const char *slice_nearest(struct slice slice, const char *const *words, size_t count);

/* Spaces include the invisible characters that come with text pasted from a document. */
bool slice_take_space(struct slice *slice);
void slice_skip_spaces(struct slice *slice);
struct slice slice_trim(struct slice slice);

enum quoting {
    NOT_QUOTED,
    QUOTED,
    QUOTE_NOT_CLOSED
};

/* If the slice starts with a quotation, moves past it and gives what is inside. */
enum quoting slice_take_quoted(struct slice *slice, struct slice *inside);

/* Moves past any digits.  With none the number is 0.  False if it overflows. */
bool slice_take_decimal(struct slice *rest, size_t *number);

#endif
