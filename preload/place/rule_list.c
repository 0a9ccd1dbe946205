#include "place/rule_list.h"

#include "base/message.h"
#include "base/os.h"
#include "place/encoding.h"
#include "place/pool.h"
#include "place/rule_parser.h"

#define LEADER_SLOTS 16384

_Static_assert(RULES_MAX_COUNT < LEADER_SLOTS && LEADER_SLOTS <= UINT16_MAX,
               "the table of arena names never fills, and its entries hold any index");

struct source {
    const char *origin;
    bool is_file;
    unsigned line;
    size_t refused;
};

static const char *line_prefix(bool is_file)
{
    return is_file ? ":" : ": rule ";
}

static uint16_t *leader_slot(const struct rule_list *list, const char *arena)
{
    uint32_t hash = 0;
    for (const char *byte = arena; *byte != '\0'; byte++)
        hash = (hash + (unsigned char)*byte) * UINT32_C(0x9E3779B1);

    for (size_t i = hash >> 16;; i++) {
        uint16_t *slot = &list->arena_leaders[i % LEADER_SLOTS];
        if (*slot == 0 || strcmp(list->rules[*slot - 1].arena, arena) == 0)
            return slot;
    }
}

/* The rule is about to become the last of the list. */
static bool join_arena(struct rule_list *list, struct rule *rule, struct cause *cause)
{
    rule->arena_leader = list->count;
    if (rule->arena == NULL)
        return true;

    uint16_t *slot = leader_slot(list, rule->arena);
    if (*slot == 0) {
        *slot = (uint16_t)(list->count + 1);
        return true;
    }
    rule->arena_leader = *slot - 1U;
    const struct rule *leader = &list->rules[rule->arena_leader];
    if (leader->policy != rule->policy)
        return cause_set(cause, "arena \"%.60s\" cannot be %s, since it is %s at %s:%u",
                         rule->arena, policy_name(rule->policy), policy_name(leader->policy),
                         leader->origin, leader->line);
    return true;
}

static bool reserve(struct rule_list *list, struct cause *cause)
{
    if (list->rules == NULL)
        list->rules = pool_allocate(RULES_MAX_COUNT * sizeof *list->rules);
    if (list->arena_leaders == NULL)
        list->arena_leaders = pool_allocate(LEADER_SLOTS * sizeof *list->arena_leaders);
    return (list->rules != NULL && list->arena_leaders != NULL) ||
           cause_set(cause, "out of memory");
}

static void add_rule(struct rule_list *list, struct source *source, struct slice text)
{
    struct rule rule;
    struct cause cause;
    if (rule_parse(text, &rule, &cause) && reserve(list, &cause) &&
        join_arena(list, &rule, &cause)) {
        rule.origin = source->origin;
        rule.line = source->line;
        list->rules[list->count++] = rule;
    } else if (++source->refused <= RULES_MAX_COMPLAINTS) {
        message("%s%s%u: %s; rule ignored", source->origin, line_prefix(source->is_file),
                source->line, cause.text);
    }
}

static struct slice take_line(struct slice *rest)
{
    struct slice line = {rest->start, rest->start};
    while (line.end < rest->end && *line.end != '\n' && *line.end != '\r')
        line.end++;
    rest->start = line.end;
    slice_take(rest, "\r");
    slice_take(rest, "\n");
    return line;
}

/* A # in the middle of a word is left for the parser to call ambiguous. */
static bool is_at_comment(struct slice rest, bool starts_word)
{
    return slice_take(&rest, "#") &&
           (starts_word || slice_is_empty(rest) || slice_take_space(&rest));
}

/*
 * In a file a ; can only end the line's rule.  As a separator it would bring to life a rule
 * that had been commented out in the manner of an INI file.
 */
static bool is_at_separator(struct slice rest, bool is_file)
{
    if (!slice_take(&rest, ";"))
        return false;
    if (!is_file)
        return true;
    slice_skip_spaces(&rest);
    return slice_is_empty(rest) || slice_peek(rest) == '#';
}

/* Returns the rule's text, and moves past its comment and separator. */
static struct slice take_rule(struct slice *line, bool is_file)
{
    const char *start = line->start;
    bool starts_word = true;
    bool starts_value = false;
    bool may_quote = true;
    while (!slice_is_empty(*line) && !is_at_comment(*line, starts_word) &&
           !is_at_separator(*line, is_file)) {
        if (slice_take_space(line)) {
            starts_word = true;
            continue;
        }
        struct slice inside;
        enum quoting quoting =
            starts_value && may_quote ? slice_take_quoted(line, &inside) : NOT_QUOTED;
        /* Searching on for each of many unclosed quotes would take quadratic time. */
        may_quote &= quoting != QUOTE_NOT_CLOSED;
        starts_word = quoting == QUOTED;
        starts_value = quoting != QUOTED && *line->start++ == '=';
    }
    struct slice text = slice_trim((struct slice){start, line->start});

    const char *separator = is_file ? NULL : memchr(line->start, ';', slice_length(*line));
    line->start = separator != NULL ? separator + 1 : line->end;
    return text;
}

/* False once the list is full. */
static bool add_line(struct rule_list *list, struct source *source, struct slice line)
{
    source->line += source->is_file;
    while (!slice_is_empty(line)) {
        struct slice text = take_rule(&line, source->is_file);
        if (slice_is_empty(text))
            continue;
        source->line += !source->is_file;
        if (list->count + source->refused >= RULES_MAX_COUNT) {
            message("%s%s%u: past the limit of %d rules; the rest are ignored", source->origin,
                    line_prefix(source->is_file), source->line, RULES_MAX_COUNT);
            return false;
        }
        add_rule(list, source, text);
    }
    return true;
}

static void add_text(struct rule_list *list, struct source source, struct slice text)
{
    if (memchr(text.start, '\0', slice_length(text)) != NULL) {
        message("%s: not text in UTF-8 or UTF-16; its rules are ignored", source.origin);
        return;
    }
    while (!slice_is_empty(text) && add_line(list, &source, take_line(&text)))
        continue;
    if (source.refused > RULES_MAX_COMPLAINTS)
        message("%s: %zu more bad rules ignored", source.origin,
                source.refused - RULES_MAX_COMPLAINTS);
}

void rule_list_add_variable(struct rule_list *list, struct slice value)
{
    add_text(list, (struct source){.origin = "MCXT_RULES"}, value);
}

void rule_list_add_file(struct rule_list *list, const char *path, struct slice contents)
{
    struct source source = {.origin = path, .is_file = true};
    if (!encoding_is_utf16(contents)) {
        add_text(list, source, contents);
        return;
    }

    size_t capacity = encoding_utf8_capacity(contents);
    char *utf8 = os_map(capacity);
    if (utf8 == NULL) {
        message("%s: out of memory; its rules are ignored", path);
        return;
    }
    add_text(list, source, encoding_to_utf8(contents, utf8));
    os_unmap(utf8, capacity);
}
