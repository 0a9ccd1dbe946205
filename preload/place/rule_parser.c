/*
 *     rule  = policy { key "=" value }
 *     value = a word, or anything between quotes
 *
 * A rule that can be read in two ways is refused: a glob that was misread would just never
 * match, and nobody would be told.
 */
#include "place/rule_parser.h"

#include "base/text.h"
#include "foreign/jemalloc.h"
#include "place/pool.h"

#define SITE_ID_DIGITS 16

enum key {
    KEY_FN,
    KEY_LIB,
    KEY_SITE,
    KEY_SIZE,
    KEY_EXE,
    KEY_ARENA,
    KEY_COUNT
};

static const char *const key_names[KEY_COUNT] = {
    [KEY_FN] = "fn",     [KEY_LIB] = "lib", [KEY_SITE] = "site",
    [KEY_SIZE] = "size", [KEY_EXE] = "exe", [KEY_ARENA] = "arena",
};

bool cause_set(struct cause *cause, const char *format, ...)
{
    struct text_writer writer = {
        .buffer = cause->text, .capacity = sizeof cause->text - 1, .descriptor = -1};
    va_list arguments;
    va_start(arguments, format);
    text_vprint(&writer, format, arguments);
    va_end(arguments);
    cause->text[writer.used] = '\0';
    return false;
}

bool policy_parse(struct slice word, enum policy *policy, struct cause *cause)
{
    int index = slice_index_in(word, policy_names, POLICY_COUNT);
    if (index < 0)
        return cause_set(cause, "unknown policy \"%.*s\" (nearest: %s)", SLICE_SHOWN(word),
                         slice_nearest(word, policy_names, POLICY_COUNT));
    if (index == POLICY_JEMALLOC && !jemalloc_is_built_in())
        return cause_set(cause, "this build has no jemalloc");
    *policy = (enum policy)index;
    return true;
}

static bool is_at_word_end(struct slice rest)
{
    return slice_is_empty(rest) || slice_take_space(&rest);
}

/* Up to a space, or to `stop`. */
static struct slice take_word(struct slice *rest, char stop)
{
    const char *start = rest->start;
    while (!is_at_word_end(*rest) && *rest->start != stop)
        rest->start++;
    return (struct slice){start, rest->start};
}

static bool take_equals(struct slice *rest)
{
    slice_skip_spaces(rest);
    bool found = slice_take(rest, "=");
    slice_skip_spaces(rest);
    return found;
}

static bool is_at_key(struct slice rest)
{
    take_word(&rest, '=');
    return take_equals(&rest);
}

/* Several words, as in "4 KB .. 1 MB". */
static struct slice take_until_key(struct slice *rest)
{
    struct slice words = {rest->start, rest->start};
    while (!slice_is_empty(*rest) && !is_at_key(*rest)) {
        words.end = take_word(rest, '\0').end;
        slice_skip_spaces(rest);
    }
    return words;
}

static bool check_unquoted(const char *key, struct slice value, struct cause *cause)
{
    static const char *const marks[] = {"=", ",", ";", "#", "\"", "'", "\u201d", "\u2019"};

    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (slice_contains(value, marks[i]))
            return cause_set(cause,
                             "the %s in %s=%.*s is ambiguous: give one value and a space after it, "
                             "or put the whole value in quotes",
                             marks[i], key, SLICE_SHOWN(value));
    }
    return true;
}

static bool take_value(struct slice *rest, enum key key, struct slice *value, struct cause *cause)
{
    const char *name = key_names[key];
    switch (slice_take_quoted(rest, value)) {
    case QUOTE_NOT_CLOSED:
        return cause_set(cause, "the quote after %s= is not closed", name);
    case QUOTED:
        if (!is_at_word_end(*rest))
            return cause_set(cause, "%s= needs a space after its closing quote", name);
        break;
    case NOT_QUOTED:
        *value = key == KEY_SIZE ? take_until_key(rest) : take_word(rest, '\0');
        if (!check_unquoted(name, *value, cause))
            return false;
        break;
    }
    return !slice_is_empty(*value) || cause_set(cause, "%s= has no value", name);
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static size_t take_unit(struct slice *rest)
{
    size_t unit = 1;
    if (slice_take(rest, "k"))
        unit = KIB;
    else if (slice_take(rest, "m"))
        unit = MIB;
    else if (slice_take(rest, "g"))
        unit = KIB * MIB;
    if (unit == 1 || !slice_take(rest, "ib"))
        slice_take(rest, "b");
    return unit;
}

/* Leaves `bound` alone if there is no number.  False on overflow. */
static bool take_bound(struct slice *rest, size_t *bound)
{
    slice_skip_spaces(rest);
    if (!is_digit(slice_peek(*rest)))
        return true;
    bool overflows = !slice_take_decimal(rest, bound);
    slice_skip_spaces(rest);
    overflows |= __builtin_mul_overflow(*bound, take_unit(rest), bound);
    slice_skip_spaces(rest);
    return !overflows;
}

static bool set_size(struct rule *rule, struct slice value, struct cause *cause)
{
    struct slice rest = value;
    bool fits = take_bound(&rest, &rule->min_size);
    bool is_range = slice_take(&rest, "..");
    if (is_range)
        fits &= take_bound(&rest, &rule->max_size);

    if (!slice_is_empty(rest))
        return cause_set(cause, "size=%.*s is not MIN..MAX in whole bytes, K, M or G",
                         SLICE_SHOWN(value));
    if (!fits)
        return cause_set(cause, "size=%.*s is too large", SLICE_SHOWN(value));
    if (!is_range)
        return cause_set(cause, "size=%.*s is ambiguous: write ..%zu, %zu.. or %zu..%zu",
                         SLICE_SHOWN(value), rule->min_size, rule->min_size, rule->min_size,
                         rule->min_size);
    if (rule->min_size > rule->max_size)
        return cause_set(cause, "size=%.*s has its minimum above its maximum", SLICE_SHOWN(value));
    return true;
}

static bool set_site(struct rule *rule, struct slice value, struct cause *cause)
{
    struct slice digits = value;
    slice_take(&digits, "0x");
    bool is_valid = slice_length(digits) == SITE_ID_DIGITS;
    for (; is_valid && !slice_is_empty(digits); digits.start++) {
        char digit = lower_case(*digits.start);
        is_valid = is_digit(digit) || (digit >= 'a' && digit <= 'f');
        rule->site_id <<= 4;
        rule->site_id |= (uint64_t)(is_digit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    if (!is_valid)
        return cause_set(cause, "site=%.*s is not an ID of %d hexadecimal digits from a report",
                         SLICE_SHOWN(value), SITE_ID_DIGITS);
    rule->has_site_id = true;
    rule->needs_site = true;
    return true;
}

static bool keep(const char **copy, struct slice text, struct cause *cause)
{
    *copy = pool_copy(text);
    return *copy != NULL || cause_set(cause, "out of memory");
}

static bool keep_glob(const char **copy, enum key key, struct slice glob, struct cause *cause)
{
    if (key != KEY_FN && slice_contains(glob, "/"))
        return cause_set(cause, "%s=%.*s has a folder in it: give the file name alone",
                         key_names[key], SLICE_SHOWN(glob));
    if (slice_contains(glob, "[[:"))
        return cause_set(cause, "%s=%.*s has a named class in it: write a range such as [0-9]",
                         key_names[key], SLICE_SHOWN(glob));
    return keep(copy, glob, cause);
}

static bool add_frame_selector(struct rule *rule, enum key key, struct slice glob,
                               struct cause *cause)
{
    struct frame_selector *selector = pool_allocate(sizeof *selector);
    if (selector == NULL)
        return cause_set(cause, "out of memory");
    selector->is_function = key == KEY_FN;
    selector->next = rule->frame_selectors;
    rule->frame_selectors = selector;
    rule->needs_site = true;
    return keep_glob(&selector->glob, key, glob, cause);
}

static bool set_arena(struct rule *rule, struct slice name, struct cause *cause)
{
    if (rule->policy == POLICY_JEMALLOC || rule->policy == POLICY_SYSTEM)
        return cause_set(cause, "%s has no arenas: leave out arena=", policy_name(rule->policy));
    if (slice_is(name, "common"))
        return cause_set(cause, "the arena name \"common\" is reserved");
    if (slice_is(name, "cohort"))
        return cause_set(cause, "the arena name \"cohort\" is reserved");
    return keep(&rule->arena, name, cause);
}

static bool apply(struct rule *rule, enum key key, struct slice value, struct cause *cause)
{
    switch (key) {
    case KEY_SITE:
        return set_site(rule, value, cause);
    case KEY_SIZE:
        return set_size(rule, value, cause);
    case KEY_EXE:
        return keep_glob(&rule->program_glob, key, value, cause);
    case KEY_ARENA:
        return set_arena(rule, value, cause);
    default:
        return add_frame_selector(rule, key, value, cause);
    }
}

/* Returns KEY_COUNT if there is none. */
static enum key take_key(struct slice *rest, struct cause *cause)
{
    struct slice word = take_word(rest, '=');
    int key = slice_index_in(word, key_names, KEY_COUNT);
    bool has_equals = take_equals(rest);
    if (key >= 0 && has_equals)
        return (enum key)key;

    const char *nearest = slice_nearest(word, key_names, KEY_COUNT);
    if (slice_is_empty(word))
        cause_set(cause, "an = has no key before it");
    else if (has_equals)
        cause_set(cause, "unknown key \"%.*s\" (nearest: %s)", SLICE_SHOWN(word), nearest);
    else if (slice_peek(word) == ';' || slice_index_in(word, policy_names, POLICY_COUNT) >= 0)
        cause_set(cause,
                  "\"%.*s\" starts a second rule: put one on each line, or ; between "
                  "them in MCXT_RULES",
                  SLICE_SHOWN(word));
    else
        cause_set(cause, "\"%.*s\" is not key=value (nearest: %s=)", SLICE_SHOWN(word), nearest);
    return KEY_COUNT;
}

static bool take_policy(struct slice *rest, struct rule *rule, struct cause *cause)
{
    struct slice word = take_word(rest, '\0');
    if (slice_contains(word, "=") || slice_index_in(word, key_names, KEY_COUNT) >= 0)
        return cause_set(cause, "a policy, such as slab, must come before \"%.*s\"",
                         SLICE_SHOWN(word));
    return policy_parse(word, &rule->policy, cause);
}

static bool check_bytes(struct slice text, struct cause *cause)
{
    if (slice_length(text) > RULE_MAX_BYTES)
        return cause_set(cause, "longer than the limit of %d bytes", RULE_MAX_BYTES);
    while (!slice_is_empty(text)) {
        if (!slice_take_space(&text) && (unsigned char)*text.start++ < ' ')
            return cause_set(cause, "control character 0x%02x", (unsigned)text.start[-1]);
    }
    return true;
}

bool rule_parse(struct slice text, struct rule *rule, struct cause *cause)
{
    *rule = (struct rule){.max_size = SIZE_MAX, .in_program = true};
    struct slice rest = text;
    if (!check_bytes(text, cause) || !take_policy(&rest, rule, cause))
        return false;

    bool seen[KEY_COUNT] = {false};
    for (slice_skip_spaces(&rest); !slice_is_empty(rest); slice_skip_spaces(&rest)) {
        enum key key = take_key(&rest, cause);
        if (key == KEY_COUNT)
            return false;
        /* A site has several frames, so it can match two functions or two modules. */
        if (seen[key] && key != KEY_FN && key != KEY_LIB)
            return cause_set(cause, "%s= is given twice: write a rule for each", key_names[key]);
        seen[key] = true;

        struct slice value = {rest.start, rest.start};
        if (!take_value(&rest, key, &value, cause) || !apply(rule, key, value, cause))
            return false;
    }
    return keep(&rule->text, text, cause);
}
