#include "pages/huge_pages.h"

#include "base/address_set.h"
#include "base/os.h"
#include "pages/address_map.h"

/* A smaller heap is within reach of the processor's second TLB, and a piece is too much of it. */
#define LEAST_HEAP (16 * MIB)

/* Each could come to be a kernel mapping of its own, and a process may only have 65,530. */
#define MOST_PIECES 16384

/* A dense heap has a few empty pages too, and giving one back costs its piece the huge page. */
#define KEPT_DIVISOR 32

/* How long the unused part of the newest piece may wait for the heap to grow into it. */
#define NEWEST_PIECE_MS 1000

static bool are_on;
static struct address_set pieces; /* the first page of each that is promoted */
static _Atomic size_t piece_count;
static _Atomic uint64_t last_promotion;

void huge_pages_turn_on(void)
{
    are_on = true;
}

bool huge_pages_are_wanted(size_t used_bytes)
{
    return are_on && used_bytes >= LEAST_HEAP && piece_count < MOST_PIECES;
}

void huge_pages_promote(char *piece)
{
    if (!address_set_add(&pieces, piece, OS_SMALLEST_PAGE))
        return;
    os_want_huge_pages(piece, HUGE_PIECE);
    piece_count++;
    last_promotion = os_milliseconds();
}

void huge_pages_offer(char *start, size_t size)
{
    if (are_on)
        os_want_huge_pages(start, size);
}

/* Otherwise the kernel would fill in what is given back.  Two threads may get here at once. */
static void demote_piece(char *piece)
{
    if (!address_set_contains(&pieces, piece))
        return;
    os_forbid_huge_pages(piece, HUGE_PIECE);
    piece_count -= address_set_take(&pieces, piece);
}

/* A huge page that is partly given back leaves RSS, but is not freed until the kernel splits it. */
static void split_at(char *boundary, char *page)
{
    char *piece = (char *)align_down((uintptr_t)boundary, HUGE_PIECE);
    if (piece != boundary &&
        (address_set_contains(&pieces, piece) || address_set_contains(&own_mappings, page)))
        os_split_huge_page(page);
}

void huge_pages_demote(char *start, size_t size)
{
    if (!are_on || size == 0)
        return;
    char *end = start + size;
    split_at(start, start);
    split_at(end, end - os_page_size());
    for (char *piece = (char *)align_down((uintptr_t)start, HUGE_PIECE); piece < end;
         piece += HUGE_PIECE)
        demote_piece(piece);
}

bool huge_pages_discard(char *start, size_t size)
{
    huge_pages_demote(start, size);
    return os_discard(start, size);
}

size_t huge_pages_allowance(bool is_growing)
{
    if (!are_on)
        return 0;
    bool has_newest = is_growing && os_milliseconds() < last_promotion + NEWEST_PIECE_MS;
    return piece_count * (HUGE_PIECE / KEPT_DIVISOR) + (has_newest ? 2 * HUGE_PIECE : 0);
}
