#include "pages/runs.h"

#include "pages/address_map.h"

/*
 * A run may be too small for a request, or for its alignment.  After this many, try the next bin.
 */
#define FIT_ATTEMPTS 8

/* Records that are kept at hand for splitting runs. */
#define SPARE_RECORDS 4

/* Those that merged or vanished, listed through `link.next`. */
static struct span *spare_records;
static unsigned spare_count;

void runs_keep_record(struct span *record)
{
    record->link.next = (struct ring *)spare_records;
    spare_records = record;
    spare_count++;
}

struct span *runs_spare_record(void)
{
    struct span *record = spare_records;
    if (record) {
        spare_records = (struct span *)record->link.next;
        spare_count--;
        *record = (struct span){0};
    }
    return record;
}

bool runs_lack_records(void)
{
    return spare_count == 0;
}

struct span *runs_take_surplus_records(void)
{
    if (spare_count <= SPARE_RECORDS)
        return NULL;
    struct span *last_kept = spare_records;
    for (unsigned kept = 1; kept < SPARE_RECORDS; kept++)
        last_kept = (struct span *)last_kept->link.next;
    struct span *surplus = (struct span *)last_kept->link.next;
    last_kept->link.next = NULL;
    spare_count = SPARE_RECORDS;
    return surplus;
}

static unsigned run_bin(size_t size)
{
    return bin_of(size / BLOCK_UNIT);
}

static void mark_ends(const struct span *run, struct span *entry)
{
    address_map_set(run->start, BLOCK_UNIT, entry);
    address_map_set(span_end(run) - BLOCK_UNIT, BLOCK_UNIT, entry);
}

static void enlist(struct run_pool *pool, struct span *run)
{
    unsigned bin = run_bin(run->size);
    ring_append(&pool->bins[bin], &run->link);
    pool->occupied |= (uint64_t)1 << bin;
    pool->bytes += run->size;
    mark_ends(run, run);
}

static void delist(struct run_pool *pool, struct span *run)
{
    unsigned bin = run_bin(run->size);
    ring_remove(&run->link);
    if (!ring_oldest(&pool->bins[bin]))
        pool->occupied &= ~((uint64_t)1 << bin);
    pool->bytes -= run->size;
    mark_ends(run, pool->filler);
}

void runs_remove(struct run_pool *pool, struct span *run)
{
    delist(pool, run);
    if (pool->ages)
        ring_remove(&run->age);
}

static struct span *run_at(const struct run_pool *pool, const char *address)
{
    struct span *span = address_map_get(address);
    return span && span->kind == pool->kind ? span : NULL;
}

struct span *runs_starting_at(const struct run_pool *pool, const char *address)
{
    struct span *run = run_at(pool, address);
    return run && run->start == address ? run : NULL;
}

static void absorb(struct run_pool *pool, struct span *run, struct span *neighbour)
{
    if (!neighbour)
        return;
    runs_remove(pool, neighbour);
    if (neighbour->start < run->start)
        run->start = neighbour->start;
    run->size += neighbour->size;
    run->is_zeroed = run->is_zeroed && neighbour->is_zeroed;
    runs_keep_record(neighbour);
}

void runs_add(struct run_pool *pool, struct span *run)
{
    run->kind = (uint8_t)pool->kind;
    absorb(pool, run, run_at(pool, run->start - BLOCK_UNIT));
    absorb(pool, run, run_at(pool, span_end(run)));
    enlist(pool, run);
    if (pool->ages)
        ring_append(pool->ages, &run->age);
}

static size_t padding_of(const struct span *run, size_t alignment)
{
    return -(uintptr_t)run->start & (alignment - 1);
}

static struct span *find_in_bin(struct ring *bin, size_t size, size_t alignment)
{
    struct ring *member = ring_newest(bin);
    for (int attempt = 0; member && attempt < FIT_ATTEMPTS; attempt++) {
        struct span *run = (struct span *)member;
        if (run->size >= size + padding_of(run, alignment))
            return run;
        member = ring_older(bin, member);
    }
    return NULL;
}

struct span *runs_find(struct run_pool *pool, size_t size, size_t alignment)
{
    struct span *run = NULL;
    for (uint64_t bins = pool->occupied & UINT64_MAX << run_bin(size); bins && !run;
         bins &= bins - 1)
        run = find_in_bin(&pool->bins[lowest_bit(bins)], size, alignment);
    return run;
}

void runs_align(struct run_pool *pool, struct span *run, size_t alignment)
{
    size_t padding = padding_of(run, alignment);
    if (padding == 0)
        return;
    struct span *head = runs_spare_record();
    head->kind = run->kind;
    head->is_zeroed = run->is_zeroed;
    head->size = padding;
    head->start = runs_cut(pool, run, padding);
    enlist(pool, head);
    if (pool->ages)
        ring_append(pool->ages, &head->age);
}

struct span *runs_largest(struct run_pool *pool)
{
    if (!pool->occupied)
        return NULL;
    return (struct span *)ring_newest(&pool->bins[highest_bit(pool->occupied)]);
}

char *runs_cut(struct run_pool *pool, struct span *run, size_t size)
{
    char *start = run->start;
    if (size == run->size) {
        runs_remove(pool, run);
        runs_keep_record(run);
    } else {
        delist(pool, run);
        run->start += size;
        run->size -= size;
        enlist(pool, run);
    }
    return start;
}
