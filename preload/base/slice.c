#include "base/slice.h"

#include <string.h>

/* Spelling is judged by this many letters. */
#define SPELLING_LETTERS 24

struct slice slice_of(const char *string)
{
    return (struct slice){string, string + strlen(string)};
}

bool slice_contains(struct slice slice, const char *part)
{
    return memmem(slice.start, slice_length(slice), part, strlen(part)) != NULL;
}

bool slice_take(struct slice *slice, const char *prefix)
{
    const char *next = slice->start;
    for (; *prefix != '\0'; prefix++, next++) {
        if (next == slice->end || lower_case(*next) != lower_case(*prefix))
            return false;
    }
    slice->start = next;
    return true;
}

bool slice_is(struct slice slice, const char *word)
{
    return slice_take(&slice, word) && slice_is_empty(slice);
}

int slice_index_in(struct slice slice, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (slice_is(slice, words[i]))
            return (int)i;
    }
    return -1;
}

/*
 * Letters that the two do not have in common, in order.  Unlike a count of substitutions,
 * this also leads from "gen" to "generation" and from "function" to "fn".
 */
static size_t percent_different(struct slice typed, struct slice word)
{
    size_t typed_length = min_size(slice_length(typed), SPELLING_LETTERS);
    size_t word_length = min_size(slice_length(word), SPELLING_LETTERS);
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
static size_t distance(struct slice typed, const char *word)
{
    size_t strangers = 0;
    for (size_t i = 0; i < min_size(slice_length(typed), SPELLING_LETTERS); i++)
        strangers += strchr(word, lower_case(typed.start[i])) == NULL;
    return percent_different(typed, slice_of(word)) * SPELLING_LETTERS + strangers;
}

const char *slice_nearest(struct slice slice, const char *const *words, size_t count)
{
    const char *nearest = words[0];
    for (size_t i = 1; i < count; i++) {
        if (distance(slice, words[i]) < distance(slice, nearest))
            nearest = words[i];
    }
    return nearest;
}

bool slice_take_space(struct slice *slice)
{
    char first = slice_peek(*slice);
    if (first == ' ' || (first >= '\t' && first <= '\r')) {
        slice->start++;
        return true;
    }
    return (first & 0x80) && (slice_take(slice, "\u00a0") || slice_take(slice, "\u200b") ||
                              slice_take(slice, "\u202f") || slice_take(slice, "\u3000") ||
                              slice_take(slice, "\ufeff"));
}

void slice_skip_spaces(struct slice *slice)
{
    while (slice_take_space(slice))
        continue;
}

struct slice slice_trim(struct slice slice)
{
    slice_skip_spaces(&slice);
    struct slice trimmed = {slice.start, slice.start};
    while (!slice_is_empty(slice)) {
        if (!slice_take_space(&slice))
            trimmed.end = ++slice.start;
    }
    return trimmed;
}

static const char *take_opening_quote(struct slice *slice)
{
    if (slice_take(slice, "\""))
        return "\"";
    if (slice_take(slice, "'"))
        return "'";
    if (slice_take(slice, "\u201c"))
        return "\u201d";
    return slice_take(slice, "\u2018") ? "\u2019" : NULL;
}

enum quoting slice_take_quoted(struct slice *slice, struct slice *inside)
{
    struct slice rest = *slice;
    const char *closing = take_opening_quote(&rest);
    if (closing == NULL)
        return NOT_QUOTED;
    const char *end = memmem(rest.start, slice_length(rest), closing, strlen(closing));
    if (end == NULL)
        return QUOTE_NOT_CLOSED;
    *inside = (struct slice){rest.start, end};
    slice->start = end + strlen(closing);
    return QUOTED;
}

bool slice_take_decimal(struct slice *rest, size_t *number)
{
    bool overflows = false;
    for (*number = 0; slice_peek(*rest) >= '0' && slice_peek(*rest) <= '9'; rest->start++) {
        overflows |= __builtin_mul_overflow(*number, 10, number);
        overflows |= __builtin_add_overflow(*number, *rest->start - '0', number);
    }
    return !overflows;
}
