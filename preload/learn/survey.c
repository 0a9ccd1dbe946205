#include "learn/survey.h"

#include <string.h>

#include "base/os.h"

/* Growth between rows at first.  It doubles, and half the rows go, whenever they run out. */
#define FIRST_INTERVAL (96 * KIB)

/* Forgetting a sample searches its page, so to thin all the rows in one malloc takes milliseconds.
 */
#define ROWS_THINNED_AT_ONCE 64

/* Four times the samples.  A chunk whose place is taken is not sampled. */
#define PLACES_LOG2 15

/* A kind that has been this brief is not sampled further, since each sample costs two locks. */
#define PASSED_PER_SAMPLE 16

/* A sample is a chunk's address with these, or 0. */
#define SAMPLE_DEAD ((uint64_t)1)
#define SAMPLE_KIND_SHIFT MAP_ADDRESS_BITS

#define GOLDEN UINT64_C(0x9E3779B97F4A7C15)

struct tables {
    uint32_t numbers[SURVEY_ROWS]; /* of the rows, in order of opening; 0 if one is free */
    uint64_t rows_with_dead[SURVEY_ROWS / 64];
    struct kind kinds[SURVEY_KINDS];
    uint64_t samples[SURVEY_ROWS * ROW_LENGTH];
    uint16_t places[1 << PLACES_LOG2]; /* by address: the index of a live sample, plus 1 */
};

struct lock survey_lock;

/* Never unmapped, since a free reads it with no lock. */
static struct tables *_Atomic tables;

static uint32_t rows_opened, next_row, rows_to_thin;
static unsigned thinnings;
static size_t unsampled_bytes;

/* While this is false the tables may be half discarded, and nobody may write to them. */
static bool has_rows;

static char *chunk_of(uint64_t sample)
{
    return (char *)(sample & (((uint64_t)1 << SAMPLE_KIND_SHIFT) - CHUNK_ALIGNMENT));
}

static struct kind *kind_of(uint64_t sample)
{
    return &tables->kinds[sample >> SAMPLE_KIND_SHIFT];
}

/* A page's chunks have neighbouring places. */
static uint16_t *place_of(struct tables *in, const char *chunk)
{
    uint64_t start = (uintptr_t)chunk / BLOCK_UNIT * GOLDEN >> (64 - PLACES_LOG2);
    return &in->places[(start + (uintptr_t)chunk / CHUNK_ALIGNMENT) % (1 << PLACES_LOG2)];
}

static uint64_t *find_live(struct tables *in, const char *chunk)
{
    unsigned place = SHARED_LOAD(*place_of(in, chunk));
    uint64_t *sample = place ? &in->samples[place - 1] : NULL;
    return sample && chunk_of(SHARED_LOAD(*sample)) == chunk ? sample : NULL;
}

static uint64_t *first_live_on_page(const char *address)
{
    struct tables *in = tables;
    const char *page = address - (uintptr_t)address % BLOCK_UNIT;
    uint64_t *sample = NULL;
    size_t first = (size_t)(place_of(in, page) - in->places);
    for (size_t i = 0; !sample && i < BLOCK_UNIT / CHUNK_ALIGNMENT; i++)
        if (unlikely(in->places[(first + i) % (1 << PLACES_LOG2)]))
            sample = find_live(in, page + i * CHUNK_ALIGNMENT);
    return sample;
}

static void stop_watching(const char *chunk)
{
    SHARED_STORE(*place_of(tables, chunk), 0);
    if (!first_live_on_page(chunk))
        page_tag_mend(chunk);
}

static void forget(uint64_t *sample)
{
    if (*sample && !(*sample & SAMPLE_DEAD))
        stop_watching(chunk_of(*sample));
    if (*sample)
        kind_of(*sample)->samples--;
    SHARED_STORE(*sample, 0);
}

/* For when the heap is at a new top, which the dead have not lived to see. */
static void count_dead_as_passed(uint64_t *row)
{
    for (uint64_t *sample = row; sample < row + ROW_LENGTH; sample++) {
        if (*sample & SAMPLE_DEAD) {
            kind_of(*sample)->passed++;
            forget(sample);
        }
    }
}

/* By a hash, so that a rhythm in the program's growth cannot decide which rows stay. */
static void thin_some_rows(struct tables *in)
{
    for (unsigned done = 0; rows_to_thin > 0 && done < ROWS_THINNED_AT_ONCE; done++) {
        size_t row = SURVEY_ROWS - rows_to_thin--;
        if (in->numbers[row] * GOLDEN >> (64 - thinnings) & 1)
            continue;
        in->numbers[row] = 0;
        for (size_t i = 0; i < ROW_LENGTH; i++)
            forget(&in->samples[row * ROW_LENGTH + i]);
    }
}

static void start_thinning(struct tables *in)
{
    thinnings++;
    next_row = 0;
    rows_to_thin = SURVEY_ROWS;
    for (size_t i = 0; i < SURVEY_KINDS; i++)
        in->kinds[i].passed /= 2;
}

/* A row's number is its index, and above that how many were opened before. */
static uint32_t open_row(struct tables *in)
{
    for (size_t word = 0; word < SURVEY_ROWS / 64; word++)
        for (uint64_t *rows = &in->rows_with_dead[word]; *rows; *rows &= *rows - 1)
            count_dead_as_passed(&in->samples[(word * 64 + lowest_bit(*rows)) * ROW_LENGTH]);
    has_rows = true;
    thin_some_rows(in);
    for (; next_row < SURVEY_ROWS - rows_to_thin; next_row++)
        if (!in->numbers[next_row])
            return in->numbers[next_row] = ++rows_opened * SURVEY_ROWS + next_row;
    if (rows_to_thin == 0)
        start_thinning(in);
    return 0;
}

uint32_t survey_grow(size_t bytes)
{
    unsampled_bytes += bytes;
    if (unsampled_bytes < FIRST_INTERVAL << thinnings)
        return 0;
    unsampled_bytes = 0;
    if (!tables)
        tables = os_map_sparse(sizeof *tables);
    if (!tables)
        return 0;
    lock_acquire(&survey_lock);
    uint32_t number = open_row(tables);
    lock_release(&survey_lock);
    return number;
}

/* NULL if there are too many. */
static struct kind *find_kind(struct kind wanted)
{
    size_t start = ((uintptr_t)wanted.site + wanted.band) * GOLDEN >> 32;
    for (size_t i = start; i < start + SURVEY_KINDS / 32; i++) {
        struct kind *kind = &tables->kinds[i % SURVEY_KINDS];
        if (!kind->band)
            *kind = wanted;
        if (kind->site == wanted.site && kind->band == wanted.band)
            return kind;
    }
    return NULL;
}

bool survey_add(uint32_t number, void *chunk, struct kind wanted)
{
    struct tables *in = tables;
    if (!has_rows || in->numbers[number % SURVEY_ROWS] != number)
        return false;
    uint64_t *row = &in->samples[(size_t)(number % SURVEY_ROWS) * ROW_LENGTH];
    count_dead_as_passed(row);
    uint64_t *sample = row + ROW_LENGTH;
    while (sample > row && !sample[-1])
        sample--;
    if (sample == row + ROW_LENGTH)
        return false;

    struct kind *kind = find_kind(wanted);
    if (!kind || kind->passed >= PASSED_PER_SAMPLE * (kind->samples + 1U) || *place_of(in, chunk))
        return true;
    kind->size = wanted.size;
    kind->samples++;
    SHARED_STORE(*sample, (uintptr_t)chunk | (uint64_t)(kind - in->kinds) << SAMPLE_KIND_SHIFT);
    SHARED_STORE(*place_of(in, chunk), (uint16_t)(sample - in->samples + 1));
    page_tag_spoil(chunk);
    return true;
}

bool survey_has(const void *chunk)
{
    return find_live(tables, chunk) != NULL;
}

void survey_note_death(const void *chunk)
{
    uint64_t *sample = has_rows ? find_live(tables, chunk) : NULL;
    if (!sample)
        return;
    stop_watching(chunk);
    SHARED_STORE(*sample, *sample | SAMPLE_DEAD);
    size_t row = (size_t)(sample - tables->samples) / ROW_LENGTH;
    tables->rows_with_dead[row / 64] |= (uint64_t)1 << row % 64;
}

void survey_spare_page(const void *chunk)
{
    for (uint64_t *sample; has_rows && (sample = first_live_on_page(chunk));)
        forget(sample);
}

void survey_clear(void)
{
    struct tables *in = tables;
    if (!has_rows)
        return;
    lock_acquire(&survey_lock);
    for (size_t i = 0; i < (size_t)SURVEY_ROWS * ROW_LENGTH; i++)
        if (in->samples[i] && !(in->samples[i] & SAMPLE_DEAD))
            page_tag_mend(chunk_of(in->samples[i]));
    thinnings = next_row = rows_to_thin = 0;
    has_rows = false;
    lock_release(&survey_lock);
    if (!os_discard(in, align_up(sizeof *in, os_page_size())))
        memset(in, 0, sizeof *in);
}

bool survey_is_empty(void)
{
    return !has_rows;
}

const struct kind *survey_kinds(void)
{
    return tables->kinds;
}

bool survey_read(size_t index, struct survey_row *row)
{
    if (index >= SURVEY_ROWS)
        return false;
    row->count = 0;
    for (size_t i = 0; i < ROW_LENGTH; i++) {
        uint64_t sample = tables->samples[index * ROW_LENGTH + i];
        if (!sample)
            continue;
        row->chunks[row->count] = chunk_of(sample);
        row->samples[row->count++] =
            (struct witness){(uint32_t)(sample >> SAMPLE_KIND_SHIFT), !(sample & SAMPLE_DEAD)};
    }
    return true;
}
