/* Every pattern.  Each is described where it is defined. */
#ifndef BENCH_PATTERNS_H
#define BENCH_PATTERNS_H

#include "workers.h"

#ifdef __cplusplus
extern "C" {
#endif

pattern_body one_size, random_small, random_medium, tree, strings; /* small.c */
pattern_body many_callers;                                         /* callers.c */
pattern_body buffers, big_buffers, aligned;                        /* large.c */
pattern_body containers;                                           /* containers.cc */
pattern_body inherit, larson;                                      /* shifts.c */
pattern_body producer_consumer, many_to_many;                      /* queues.c */
pattern_body graphs, mixed_sizes;                                  /* rounds.c */

#ifdef __cplusplus
}
#endif

#endif
