/*
 * libFuzzer harness: the input is read as a rules file and as MCXT_RULES.  Link it with
 * $(fuzz_rules_sources), which leaves out pool.c and message.c for the versions here.
 */
#include "base/message.h"
#include "base/text.h"
#include "fakes.h"
#include "place/pool.h"
#include "place/rule_list.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct allocation {
    struct allocation *next;
    char bytes[];
};

static struct allocation *allocations;

/* Each piece comes from calloc(), so that the sanitizer knows where it ends. */
void *pool_allocate(size_t size)
{
    struct allocation *allocation = calloc(1, sizeof *allocation + size);
    assert(allocation != NULL);
    allocation->next = allocations;
    allocations = allocation;
    return allocation->bytes;
}

static void release_pool(void)
{
    while (allocations != NULL) {
        struct allocation *next = allocations->next;
        free(allocations);
        allocations = next;
    }
}

void message(const char *format, ...)
{
    char line[2048];
    struct text_writer writer = {
        .buffer = line, .capacity = sizeof line, .descriptor = -1, .escape = TEXT_TERMINAL};
    va_list arguments;
    va_start(arguments, format);
    text_vprint(&writer, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < writer.used; i++)
        assert((unsigned char)line[i] >= ' ');
}

/* A report prints a rule's text, and people paste that into their files. */
static void check_text_means_the_same(struct rule_list *list, const struct rule *rule)
{
    size_t count = list->count;
    if (count == RULES_MAX_COUNT)
        return;
    rule_list_add_file(list, "again", slice_of(rule->text));
    assert(list->count == count + 1);

    const struct rule *again = &list->rules[count];
    assert(again->policy == rule->policy && strcmp(again->text, rule->text) == 0);
    assert(again->min_size == rule->min_size && again->max_size == rule->max_size);
    assert(rule->arena == NULL || again->arena_leader == rule->arena_leader);
    assert(rule_matches_site(again, &fake_site) == rule_matches_site(rule, &fake_site));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice text = {(const char *)data, (const char *)data + size};
    struct rule_list list = {0};
    rule_list_add_variable(&list, text);
    rule_list_add_file(&list, "rules", text);

    for (size_t i = 0, count = list.count; i < count; i++) {
        const struct rule *rule = &list.rules[i];
        assert(rule->min_size <= rule->max_size && rule->arena_leader <= i);
        assert(list.rules[rule->arena_leader].policy == rule->policy);
        check_text_means_the_same(&list, rule);
    }
    release_pool();
    return 0;
}
