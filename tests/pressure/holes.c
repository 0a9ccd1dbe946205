/* The holes between medium chunks are filled before the heap grows. */
#include "support.h"

#define PAGES 16384
#define PAGE_BYTES 4096
#define HOLE_BYTES ((size_t)PAGES / 2 * PAGE_BYTES)
#define PAGES_PER_ODD 32

static void *pages[PAGES];

/* Allocates those that are missing, among chunks of `odd_size` if that is not 0. */
static __attribute__((noinline)) void fill_pages(size_t site, size_t odd_size)
{
    for (size_t i = 0; i < PAGES; i++) {
        if (!pages[i])
            pages[i] = memset(malloc_at_site(site, PAGE_BYTES), 1, PAGE_BYTES);
        if (odd_size && i % PAGES_PER_ODD == 0)
            memset(malloc_at_site(site, odd_size), 1, odd_size);
    }
}

/* Frees every other page, and has `site` allocate them again.  No hole takes `odd_size`. */
static void refill_holes(size_t site, size_t odd_size)
{
    fill_pages(0, 0);
    size_t needed = resident_bytes() + odd_size * PAGES / PAGES_PER_ODD;
    for (size_t i = 1; i < PAGES; i += 2) {
        free(pages[i]);
        pages[i] = NULL;
    }
    fill_pages(site, odd_size);
    expect_resident_at_most(needed + HOLE_BYTES / 4);
}

CASE(holes_among_slightly_larger_chunks, GLIBC | AUTO)
{
    refill_holes(0, 7000);
}

CASE(holes_among_far_larger_chunks, GLIBC | AUTO)
{
    refill_holes(0, 20000);
}

CASE(holes_of_another_site, GLIBC | AUTO)
{
    refill_holes(1, 20000);
}
