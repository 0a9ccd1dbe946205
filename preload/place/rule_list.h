/* Splits a variable or a file into rules, and collects the good ones. */
#ifndef MCXT_RULE_LIST_H
#define MCXT_RULE_LIST_H

#include "base/slice.h"
#include "place/rules.h"

#define RULES_MAX_COUNT 10000
#define RULES_MAX_BYTES MIB

/* After this many lines about one variable or file, the rest of its bad rules are only counted. */
#define RULES_MAX_COMPLAINTS 50

/* Starts zeroed. */
struct rule_list {
    struct rule *rules;
    size_t count;
    uint16_t *arena_leaders; /* a hash table by name: index + 1, or 0 */
};

/* Both give a line on stderr for each rule that they leave out.  `path` must last. */
void rule_list_add_variable(struct rule_list *list, struct slice value);
void rule_list_add_file(struct rule_list *list, const char *path, struct slice contents);

#endif
