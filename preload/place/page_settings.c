#include "place/page_settings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "pages/decay.h"

#define LONGEST_DECAY_MS (UINT64_C(24) * 60 * 60 * 1000)

/* Stops counting once it is over the limit, so that it cannot overflow. */
static bool take_number(struct slice *rest, uint64_t *number)
{
    const char *start = rest->start;
    for (*number = 0; slice_peek(*rest) >= '0' && slice_peek(*rest) <= '9'; rest->start++)
        *number = min_size(*number * 10 + (uint64_t)(*rest->start - '0'), LONGEST_DECAY_MS + 1);
    return rest->start != start;
}

bool decay_parse(struct slice value, uint64_t *time_limit, struct cause *cause)
{
    if (slice_is(value, "never")) {
        *time_limit = DECAY_NEVER;
        return true;
    }
    struct slice unit = value;
    uint64_t number;
    bool has_number = take_number(&unit, &number);
    if (has_number && number > 0 && slice_is_empty(unit))
        return cause_set(cause, "\"%.*s\" needs a unit: ms or s", SLICE_SHOWN(value));
    if (!has_number || !(slice_is_empty(unit) || slice_is(unit, "ms") || slice_is(unit, "s")))
        return cause_set(cause, "\"%.*s\" is not 0, never, or a time such as 500ms or 10s",
                         SLICE_SHOWN(value));
    number *= slice_is(unit, "s") ? 1000 : 1;
    if (number > LONGEST_DECAY_MS)
        return cause_set(cause, "\"%.*s\" is more than a day: write never", SLICE_SHOWN(value));
    *time_limit = number;
    return true;
}

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* The list is separated by colons, and the last of a name counts. */
static const char *find_tunable(const char *list)
{
    const char *value = NULL;
    for (; list && *list; list += *list == ':') {
        value = after_prefix(list, "glibc.malloc.trim_threshold=") ?: value;
        list += strcspn(list, ":");
    }
    return value;
}

/* As in glibc, the tunable wins, -1 is the largest value, and raised privileges ignore both. */
size_t trim_threshold_find(char *const *environment)
{
    const char *variable = NULL, *tunable = NULL;
    for (; *environment; environment++) {
        variable = variable ?: after_prefix(*environment, "MALLOC_TRIM_THRESHOLD_=");
        tunable = find_tunable(after_prefix(*environment, "GLIBC_TUNABLES=")) ?: tunable;
    }
    const char *value = tunable ?: variable;
    return value && !getauxval(AT_SECURE) ? min_size(strtoull(value, NULL, 0), PTRDIFF_MAX) : 0;
}
