#include "place/glob.h"

static unsigned char take_literal(const char **glob)
{
    if ((*glob)[0] == '\\' && (*glob)[1] != '\0')
        ++*glob;
    return (unsigned char)*(*glob)++;
}

/* `set` follows a [.  Returns what follows its ], or NULL if it has none. */
static const char *read_set(const char *set, unsigned char byte, bool *matches)
{
    bool is_negated = *set == '!' || *set == '^';
    bool is_member = false;
    set += is_negated;
    do {
        if (*set == '\0')
            return NULL;
        unsigned char low = take_literal(&set);
        unsigned char high = low;
        if (set[0] == '-' && set[1] != ']' && set[1] != '\0') {
            set++;
            high = take_literal(&set);
        }
        is_member |= low <= byte && byte <= high;
    } while (*set != ']');
    *matches = is_member != is_negated;
    return set + 1;
}

/* Returns the rest of the glob if its first element matches the byte, else NULL. */
static const char *match_one(const char *glob, unsigned char byte)
{
    if (*glob == '\0')
        return NULL;
    if (*glob == '?')
        return glob + 1;
    if (*glob == '[') {
        bool matches = false;
        const char *rest = read_set(glob + 1, byte, &matches);
        if (rest != NULL)
            return matches ? rest : NULL;
    }
    return take_literal(&glob) == byte ? glob : NULL;
}

/*
 * Only the latest star is ever retried: whatever an earlier one could gain by taking more,
 * the latest can take instead.  So there is at most one pass over the glob for each byte.
 */
bool glob_matches(const char *glob, const char *name)
{
    const char *after_star = NULL;
    const char *star_end = NULL;
    while (*name != '\0') {
        if (*glob == '*') {
            after_star = ++glob;
            star_end = name;
            continue;
        }
        glob = match_one(glob, (unsigned char)*name++);
        if (glob == NULL) {
            if (after_star == NULL)
                return false;
            glob = after_star;
            name = ++star_end;
        }
    }
    while (*glob == '*')
        glob++;
    return *glob == '\0';
}
