#include "settings/span.h"

#include <string.h>

/* Spelling is judged by this many letters. */
#define SPELLING_LETTERS 24

struct span span_of(const char *string)
{
    return (struct span){string, string + strlen(string)};
}

bool span_contains(struct span span, const char *part)
{
    return memmem(span.start, span_length(span), part, strlen(part)) != NULL;
}

bool span_take(struct span *span, const char *prefix)
{
    const char *next = span->start;
    for (; *prefix != '\0'; prefix++, next++) {
        if (next == span->end || lower_case(*next) != lower_case(*prefix))
            return false;
    }
    span->start = next;
    return true;
}

bool span_is(struct span span, const char *word)
{
    return span_take(&span, word) && span_is_empty(span);
}

int span_index_in(struct span span, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (span_is(span, words[i]))
            return (int)i;
    }
    return -1;
}

/*
 * Letters that the two do not have in common, in order.  Unlike a count of substitutions,
 * this also leads from "gen" to "generation" and from "function" to "fn".
 */
static size_t percent_different(struct span typed, struct span word)
{
    size_t typed_length = min_size(span_length(typed), SPELLING_LETTERS);
    size_t word_length = min_size(span_length(word), SPELLING_LETTERS);
    uint8_t common[SPELLING_LETTERS + 1] = {0}; /* with each prefix of the word */

    for (size_t t = 0; t < typed_length; t++) {
        uint8_t diagonal = 0;
        for (size_t w = 0; w < word_length; w++) {
            uint8_t above = common[w + 1];
            bool same = lower_case(typed.start[t]) == lower_case(word.start[w]);
            common[w + 1] = (uint8_t)(same ? diagonal + 1U : max_size(above, common[w]));
            diagonal = above;
        }
    }
    return 100 - 200 * common[word_length] / max_size(typed_length + word_length, 1);
}

/* Settles a tie in favour of the word whose letters were only typed out of order. */
static size_t distance(struct span typed, const char *word)
{
    size_t strangers = 0;
    for (size_t i = 0; i < min_size(span_length(typed), SPELLING_LETTERS); i++)
        strangers += strchr(word, lower_case(typed.start[i])) == NULL;
    return percent_different(typed, span_of(word)) * SPELLING_LETTERS + strangers;
}

const char *span_nearest(struct span span, const char *const *words, size_t count)
{
    const char *nearest = words[0];
    for (size_t i = 1; i < count; i++) {
        if (distance(span, words[i]) < distance(span, nearest))
            nearest = words[i];
    }
    return nearest;
}

bool span_take_space(struct span *span)
{
    char first = span_peek(*span);
    if (first == ' ' || (first >= '\t' && first <= '\r')) {
        span->start++;
        return true;
    }
    return (first & 0x80) &&
           (span_take(span, "\u00a0") || span_take(span, "\u200b") || span_take(span, "\u202f") ||
            span_take(span, "\u3000") || span_take(span, "\ufeff"));
}

void span_skip_spaces(struct span *span)
{
    while (span_take_space(span))
        continue;
}

struct span span_trim(struct span span)
{
    span_skip_spaces(&span);
    struct span trimmed = {span.start, span.start};
    while (!span_is_empty(span)) {
        if (!span_take_space(&span))
            trimmed.end = ++span.start;
    }
    return trimmed;
}

static const char *take_opening_quote(struct span *span)
{
    if (span_take(span, "\""))
        return "\"";
    if (span_take(span, "'"))
        return "'";
    if (span_take(span, "\u201c"))
        return "\u201d";
    return span_take(span, "\u2018") ? "\u2019" : NULL;
}

enum quoting span_take_quoted(struct span *span, struct span *inside)
{
    struct span rest = *span;
    const char *closing = take_opening_quote(&rest);
    if (closing == NULL)
        return NOT_QUOTED;
    const char *end = memmem(rest.start, span_length(rest), closing, strlen(closing));
    if (end == NULL)
        return QUOTE_NOT_CLOSED;
    *inside = (struct span){rest.start, end};
    span->start = end + strlen(closing);
    return QUOTED;
}
