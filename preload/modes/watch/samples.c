#include "modes/watch/samples.h"

#include "pages/ledger.h"

/* As ledger_format.h has them. */
#define LEAD_SHIFT 16
#define SPACE_SHIFT 29
#define SITE_SHIFT 44
#define MAX_SLACK ((1U << LEAD_SHIFT) - 1)
#define MAX_LEAD ((1U << (SPACE_SHIFT - LEAD_SHIFT)) - 1)
#define MAX_SPACE ((1U << (SITE_SHIFT - SPACE_SHIFT)) - 1)

/* For 200 GiB of heap.  Neighbouring tiles have neighbouring places, so few pages are touched. */
#define DIRECTORY_SIZE ((size_t)1 << 17)

_Static_assert(POINT_STRIDE <= MAX_LEAD, "a lead fits");

struct place {
    uintptr_t number;
    struct ledger_tile *_Atomic tile;
};

/* Open addressing, at most half full.  Places are added under ledger_lock, and never change. */
static struct place *_Atomic directory;
static size_t tile_count;

static struct place *place_of(struct place *places, uintptr_t number, struct ledger_tile **tile)
{
    for (size_t index = number;; index++) {
        struct place *place = &places[index % DIRECTORY_SIZE];
        *tile = atomic_load_explicit(&place->tile, memory_order_acquire);
        if (!*tile || place->number == number)
            return place;
    }
}

static struct ledger_tile *find_tile(uintptr_t number)
{
    struct place *places = atomic_load_explicit(&directory, memory_order_acquire);
    struct ledger_tile *tile = NULL;
    if (places)
        place_of(places, number, &tile);
    return tile;
}

static MCXT_SLOW struct ledger_tile *add_tile(uintptr_t number)
{
    struct ledger_tile *tile = NULL;
    lock_acquire(&ledger_lock);
    struct place *fresh = directory ? NULL : os_map_sparse(DIRECTORY_SIZE * sizeof *fresh);
    if (fresh)
        directory = fresh;
    struct place *place = directory ? place_of(directory, number, &tile) : NULL;
    if (!tile && (!place || tile_count == DIRECTORY_SIZE / 2)) {
        SHARED_STORE(ledger->flags, ledger->flags | LEDGER_INCOMPLETE);
    } else if (!tile && (tile = ledger_begin(LEDGER_TILE, sizeof *tile))) {
        tile->first_point = number * LEDGER_TILE_POINTS;
        ledger_commit();
        tile_count++;
        place->number = number;
        atomic_store_explicit(&place->tile, tile, memory_order_release);
    }
    lock_release(&ledger_lock);
    return tile;
}

void sample_note(const void *chunk, struct sample sample)
{
    uintptr_t point = point_after(chunk);
    struct ledger_tile *tile = find_tile(point / LEDGER_TILE_POINTS);
    if (!tile)
        tile = add_tile(point / LEDGER_TILE_POINTS);
    if (tile)
        SHARED_STORE(tile->samples[point % LEDGER_TILE_POINTS],
                     (uint64_t)sample.site << SITE_SHIFT |
                         min_size(sample.space / CHUNK_HEADER, MAX_SPACE) << SPACE_SHIFT |
                         point_lead(chunk) << LEAD_SHIFT | min_size(sample.slack, MAX_SLACK));
}

void sample_forget(const void *chunk)
{
    uintptr_t point = point_after(chunk);
    struct ledger_tile *tile = find_tile(point / LEDGER_TILE_POINTS);
    uint64_t *slot = tile ? &tile->samples[point % LEDGER_TILE_POINTS] : NULL;
    if (slot && (SHARED_LOAD(*slot) >> LEAD_SHIFT & MAX_LEAD) == point_lead(chunk))
        SHARED_STORE(*slot, 0);
}

struct sample sample_at(uintptr_t point)
{
    const struct ledger_tile *tile = find_tile(point / LEDGER_TILE_POINTS);
    uint64_t word = tile ? SHARED_LOAD(tile->samples[point % LEDGER_TILE_POINTS]) : 0;
    return (struct sample){.site = (uint32_t)(word >> SITE_SHIFT),
                           .space = (uint32_t)(word >> SPACE_SHIFT & MAX_SPACE) * CHUNK_HEADER,
                           .slack = (uint32_t)word & MAX_SLACK};
}
