/* Bursts of groups, each with members of several sizes from as many call sites. */
#ifndef TESTS_GROUPS_H
#define TESTS_GROUPS_H

enum survivors {
    RANDOM_GROUPS, /* one group in fifty, whole */
    FIRST_MEMBERS  /* the first member of every group, a ninth of its bytes */
};

/* Faults the table in, so that it is no part of what is measured. */
void groups_prepare(void);

/* Builds 32 MiB.  Then frees the last burst's survivors, and all of this one but its own. */
void groups_burst(enum survivors survivors);

#endif
