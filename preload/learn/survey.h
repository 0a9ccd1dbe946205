/*
 * The learner's samples: short rows of chunks that a thread allocated one after another, spread
 * evenly over a burst.
 *
 * A sample stays where it would have been.  Its page's tag is spoiled, so that the inline free
 * refuses all that page's chunks, and frees on other pages pay nothing.
 */
#ifndef MCXT_SURVEY_H
#define MCXT_SURVEY_H

#include "base/lock.h"
#include "learn/lifetimes.h"
#include "pages/page_tag.h"
#include "site/site_tree.h"

/* With one group in twenty surviving, 25 to 50 of the rows have survivors. */
#define SURVEY_ROWS 1024
#define ROW_LENGTH 8
#define SURVEY_KINDS 1024

/* A site's chunks in one band of sizes. */
struct kind {
    struct site_node *site;
    uint8_t band; /* from 1; 0 if there is no such kind */
    bool was_in_cohort;
    uint16_t size;    /* of the latest, which is near enough for all */
    uint16_t samples; /* in the rows, live or dead */
    uint32_t passed;  /* samples that are known to have died before the top */
};

/*
 * Frees wait for this, so no system call is made under it.  survey_grow() and survey_clear() take
 * it by themselves, and are for one thread at a time, which may also ask survey_is_empty().  All
 * else needs it, except survey_may_have() and survey_has().
 */
extern struct lock survey_lock;

/* Counts growth, in bytes.  Returns a new row's number if one is due, or else 0. */
uint32_t survey_grow(size_t bytes);

/* False once the row is full, or gone. */
bool survey_add(uint32_t row, void *chunk, struct kind kind);

/* Both are for a chunk that the caller holds. */
MCXT_FAST bool survey_may_have(const void *chunk)
{
    return page_is_spoiled(chunk);
}

bool survey_has(const void *chunk);

void survey_note_death(const void *chunk);

/* Gives up the samples on the chunk's page. */
void survey_spare_page(const void *chunk);

/* Gives up all of them, and their memory. */
void survey_clear(void);

bool survey_is_empty(void);

/* SURVEY_KINDS of them.  This and the next need a survey that is not empty. */
const struct kind *survey_kinds(void);

struct survey_row {
    size_t count;
    struct witness samples[ROW_LENGTH]; /* in order of birth */
    const void *chunks[ROW_LENGTH];
};

/* From 0.  False if there is no such index. */
bool survey_read(size_t index, struct survey_row *row);

#endif
