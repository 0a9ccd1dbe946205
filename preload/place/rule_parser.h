/* The grammar of one rule. */
#ifndef MCXT_RULE_PARSER_H
#define MCXT_RULE_PARSER_H

#include "base/slice.h"
#include "place/rules.h"

#define RULE_MAX_BYTES 2048

/* Why something was refused, in words for the user. */
struct cause {
    char text[256];
};

/* Returns false, for the caller to return in turn. */
__attribute__((format(printf, 2, 3))) bool cause_set(struct cause *cause, const char *format, ...);

bool policy_parse(struct slice word, enum policy *policy, struct cause *cause);

/* Fills in all that the text alone decides.  It has no comment and no outer spaces. */
bool rule_parse(struct slice text, struct rule *rule, struct cause *cause);

#endif
