#include "place/settings.h"

#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "place/page_settings.h"
#include "place/pool.h"
#include "place/program.h"
#include "place/rule_list.h"
#include "place/rule_parser.h"

#include <errno.h>
#include <limits.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PREFIX "MCXT_"

/* In the order that they are read, which puts the variable's rules before the file's. */
enum variable {
    POLICY,
    RULES,
    RULES_FILE,
    STATS,
    LIVE,
    RECORD,
    CHECK,
    DECAY,
    BACKGROUND,
    HUGE_PAGES,
    VARIABLE_COUNT
};

static const char *const variable_names[VARIABLE_COUNT] = {
    [POLICY] = PREFIX "POLICY",
    [RULES] = PREFIX "RULES",
    [RULES_FILE] = PREFIX "RULES_FILE",
    [STATS] = PREFIX "STATS",
    [LIVE] = PREFIX "LIVE",
    [RECORD] = PREFIX "RECORD",
    [CHECK] = PREFIX "CHECK",
    [DECAY] = PREFIX "DECAY",
    [BACKGROUND] = PREFIX "BACKGROUND",
    [HUGE_PAGES] = PREFIX "HUGE_PAGES",
};

/* In pairs of off and on. */
static const char *const switch_words[] = {"0", "1", "off", "on", "no", "yes", "false", "true"};

/* Environment files hand over their quotes, and the CR of a Windows line, as part of the value. */
static struct slice value_of(const char *entry)
{
    struct slice value = slice_trim(slice_of(strchr(entry, '=') + 1));
    struct slice rest = value;
    struct slice inside;
    if (slice_take_quoted(&rest, &inside) == QUOTED && slice_is_empty(rest))
        return slice_trim(inside);
    return value;
}

/* Files the entry under its variable.  As with getenv(), the first of a name counts. */
static void sort_entry(const char *entry, const char *entries[VARIABLE_COUNT])
{
    struct slice name = {entry, strchr(entry, '=')};
    if (name.end == NULL || slice_is_empty(value_of(entry)))
        return;

    int index = slice_index_in(name, variable_names, VARIABLE_COUNT);
    if (index < 0 || strncmp(entry, variable_names[index], slice_length(name)) != 0)
        message("%.*s: unknown variable (nearest: %s); ignored", SLICE_SHOWN(name),
                slice_nearest(name, variable_names, VARIABLE_COUNT));
    else if (entries[index] == NULL)
        entries[index] = entry;
}

static bool check_may_open_files(struct cause *cause)
{
    return !getauxval(AT_SECURE) ||
           cause_set(cause, "a program with raised privileges opens no file that a variable names");
}

static bool refuse_file(const char *path, const char *reason, struct cause *cause)
{
    /* The end of a long path says more than its start. */
    const size_t shown = sizeof cause->text / 2;
    size_t skipped = strlen(path) - min_size(strlen(path), shown);
    return cause_set(cause, "cannot read %s%s: %s", skipped > 0 ? "..." : "", path + skipped,
                     reason);
}

static bool read_rules_file(struct rule_list *list, struct slice value, struct cause *cause)
{
    if (!check_may_open_files(cause))
        return false;
    const char *path = pool_copy(value);
    if (path == NULL)
        return cause_set(cause, "out of memory");
    if (strcmp(path, "/dev/null") == 0)
        return true;

    /* Merely opening a FIFO or a device has effects, and reading one could take the program's
     * input. */
    struct stat status;
    if (!file_status(path, &status))
        return refuse_file(path, text_of_error(errno), cause);
    if (!S_ISREG(status.st_mode))
        return refuse_file(path, S_ISDIR(status.st_mode) ? "it is a folder" : "not a regular file",
                           cause);

    struct file_contents contents;
    if (!file_read(path, RULES_MAX_BYTES + 1, &contents))
        return refuse_file(path, text_of_error(errno), cause);
    bool fits = slice_length(contents.bytes) <= RULES_MAX_BYTES;
    if (fits)
        rule_list_add_file(list, path, contents.bytes);
    file_release(&contents);
    return fits || refuse_file(path, "larger than the limit of 1 MiB", cause);
}

static bool check_placeholders(struct slice path, struct cause *cause)
{
    static const char *const placeholders[] = {"{pid}", "{exe}"};

    for (; !slice_is_empty(path); path.start++) {
        const char *close = *path.start == '{' ? memchr(path.start, '}', slice_length(path)) : NULL;
        if (close == NULL)
            continue;
        struct slice word = {path.start, close + 1};
        if (slice_index_in(word, placeholders, COUNT_OF(placeholders)) < 0)
            return cause_set(cause, "unknown placeholder %.*s (nearest: %s)", SLICE_SHOWN(word),
                             slice_nearest(word, placeholders, COUNT_OF(placeholders)));
    }
    return true;
}

/* Whoever writes MCXT_STATS=1 does not want a file named "1". */
static bool check_is_meant_as_path(struct slice value, struct cause *cause)
{
    static const char *const near_misses[] = {"2",      "-",        "stdout", "stder", "sterr",
                                              "strerr", "stderror", "json",   "text"};

    if (slice_index_in(value, switch_words, COUNT_OF(switch_words)) >= 0 ||
        slice_index_in(value, near_misses, COUNT_OF(near_misses)) >= 0)
        return cause_set(cause, "\"%.*s\" is ambiguous: write stderr, or ./%.*s for a file",
                         SLICE_SHOWN(value), SLICE_SHOWN(value));
    return true;
}

/* Now, because the program may change its folder before it exits. */
static bool make_absolute(const char **result, size_t *folder_length, struct slice value,
                          struct cause *cause)
{
    if (slice_length(value) >= PATH_MAX)
        return cause_set(cause, "the path is longer than the limit of %d bytes", PATH_MAX - 1);
    struct slice rest = value;
    if (slice_take(&rest, "~/"))
        return cause_set(cause, "no shell has expanded the ~: write the folder in full");
    char *path = pool_allocate(PATH_MAX + slice_length(value) + 1);
    if (path == NULL)
        return cause_set(cause, "out of memory");

    size_t length = 0;
    if (slice_peek(value) != '/') {
        if (syscall(SYS_getcwd, path, PATH_MAX) < 0 || path[0] != '/')
            return cause_set(cause, "the path is relative, and the working folder is unreachable");
        length = strlen(path);
        if (path[length - 1] != '/')
            path[length++] = '/';
    }
    memcpy(path + length, value.start, slice_length(value));
    *result = path;
    *folder_length = length;
    return true;
}

static bool read_stats(struct settings *settings, const char *entry, struct cause *cause)
{
    struct slice value = value_of(entry);
    if (slice_is(value, "stderr")) {
        settings->stats = "stderr";
        return true;
    }
    settings->stats_variable = pool_copy(slice_of(entry));
    return check_may_open_files(cause) && check_is_meant_as_path(value, cause) &&
           check_placeholders(value, cause) &&
           make_absolute(&settings->stats, &settings->stats_folder_length, value, cause);
}

static bool read_live(struct settings *settings, struct slice value, struct cause *cause)
{
    size_t folder_length;
    if (slice_index_in(value, switch_words, COUNT_OF(switch_words)) >= 0)
        return cause_set(cause, "\"%.*s\" is ambiguous: give a folder, such as /dev/shm",
                         SLICE_SHOWN(value));
    return check_may_open_files(cause) &&
           make_absolute(&settings->live, &folder_length, value, cause);
}

static bool read_switch(bool *is_on, struct slice value, struct cause *cause)
{
    int index = slice_index_in(value, switch_words, COUNT_OF(switch_words));
    if (index < 0)
        return cause_set(cause, "\"%.*s\" is neither 1 nor 0 (nearest: %s)", SLICE_SHOWN(value),
                         slice_nearest(value, switch_words, COUNT_OF(switch_words)));
    *is_on = index % 2 == 1;
    return true;
}

static bool read_variable(struct settings *settings, struct rule_list *list, enum variable variable,
                          const char *entry, struct cause *cause)
{
    switch (variable) {
    case POLICY:
        return policy_parse(value_of(entry), &settings->policy, cause);
    case RULES:
        rule_list_add_variable(list, value_of(entry));
        return true;
    case RULES_FILE:
        return read_rules_file(list, value_of(entry), cause);
    case STATS:
        return read_stats(settings, entry, cause);
    case LIVE:
        return read_live(settings, value_of(entry), cause);
    case RECORD:
        return settings->is_recorded = read_live(settings, value_of(entry), cause);
    case DECAY:
        return decay_parse(value_of(entry), &settings->decay, cause);
    case BACKGROUND:
        return read_switch(&settings->background, value_of(entry), cause);
    case HUGE_PAGES:
        return read_switch(&settings->huge_pages, value_of(entry), cause);
    default:
        return read_switch(&settings->check, value_of(entry), cause);
    }
}

static void identify_program(struct settings *settings, const struct rule_list *list)
{
    bool is_needed = settings->stats != NULL || settings->live != NULL;
    for (size_t i = 0; i < list->count; i++)
        is_needed |= list->rules[i].program_glob != NULL;
    if (!is_needed)
        return;

    struct process_names names = process_find_names();
    settings->program = names.best;
    for (size_t i = 0; i < list->count; i++) {
        struct rule *rule = &list->rules[i];
        if (rule->program_glob != NULL)
            rule->in_program = process_names_match(&names, rule->program_glob);
    }
}

void settings_read(struct settings *settings)
{
    int saved_errno = errno;
    *settings = SETTINGS_DEFAULT;

    const char *entries[VARIABLE_COUNT] = {NULL};
    for (char *const *entry = process_environment(); *entry != NULL; entry++) {
        if (**entry == PREFIX[0] && strncmp(*entry, PREFIX, strlen(PREFIX)) == 0)
            sort_entry(*entry, entries);
    }

    struct rule_list list = {0};
    for (enum variable variable = 0; variable < VARIABLE_COUNT; variable++) {
        struct cause cause;
        if (entries[variable] != NULL &&
            !read_variable(settings, &list, variable, entries[variable], &cause))
            message("%s: %s; ignored", variable_names[variable], cause.text);
    }
    settings->trim_threshold = trim_threshold_find(process_environment());
    identify_program(settings, &list);
    settings->rules = list.rules;
    settings->rule_count = list.count;
    errno = saved_errno;
}
