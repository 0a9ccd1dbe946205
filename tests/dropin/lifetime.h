/* A linked library: its constructor runs before the shim's, and its destructor after. */
#ifndef TESTS_LIFETIME_H
#define TESTS_LIFETIME_H

#include "cases.h"

/* The program defines these. */
VISIBLE void before_the_shim_starts(const char *case_name);
VISIBLE void after_the_shim_stops(void);

#endif
