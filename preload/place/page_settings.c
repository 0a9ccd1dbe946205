#include "place/page_settings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "pages/decay.h"

#define LONGEST_DECAY_MS (UINT64_C(24) * 60 * 60 * 1000)

bool decay_parse(struct slice value, uint64_t *time_limit, struct cause *cause)
{
    if (slice_is(value, "never")) {
        *time_limit = DECAY_NEVER;
        return true;
    }
    struct slice unit = value;
    size_t number;
    bool fits = slice_take_decimal(&unit, &number), has_number = unit.start != value.start;
    if ((number > 0 || !fits) && slice_is_empty(unit))
        return cause_set(cause, "\"%.*s\" needs a unit: ms or s", SLICE_SHOWN(value));
    if (!has_number || !(slice_is_empty(unit) || slice_is(unit, "ms") || slice_is(unit, "s")))
        return cause_set(cause, "\"%.*s\" is not 0, never, or a time such as 500ms or 10s",
                         SLICE_SHOWN(value));
    size_t ms_each = slice_is(unit, "s") ? 1000 : 1;
    if (!fits || number > LONGEST_DECAY_MS / ms_each)
        return cause_set(cause, "\"%.*s\" is more than a day: write never", SLICE_SHOWN(value));
    *time_limit = number * ms_each;
    return true;
}

/* Unlike slice_take(), it minds letter case, as glibc does. */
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
