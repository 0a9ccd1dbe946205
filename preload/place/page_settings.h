/* The variables that say how long empty pages stay. */
#ifndef MCXT_PAGE_SETTINGS_H
#define MCXT_PAGE_SETTINGS_H

#include "place/rule_parser.h"

/* The value of MCXT_DECAY, as `time_limit` in pages/decay.h. */
bool decay_parse(struct slice value, uint64_t *time_limit, struct cause *cause);

/* glibc's trim threshold, if a variable sets it; or else 0.  Changes errno. */
size_t trim_threshold_find(char *const *environment);

#endif
