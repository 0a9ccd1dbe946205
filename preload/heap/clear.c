/*
 * Only the kernel knows which pages a program has touched, and asking is not among the system calls
 * that we may make.  Reading one that it has not touched maps the shared page of zeros, which takes
 * no memory.  One that it has written seldom starts with many zeros, so the reading costs little.
 */
#include "heap/clear.h"

#include "base/os.h"
#include "pages/huge_pages.h"
#include "pages/page_cache.h"

/*
 * From here on glibc always maps a chunk afresh, so a program may count on paying only for its use.
 */
#define VAST (32 * MIB)

/* A vast chunk counts as little used once this much more of it has been found zero than not. */
#define SPARSE_EVIDENCE (1 * MIB)

static bool is_zero(const char *start, size_t size)
{
    return start[0] == 0 && memcmp(start, start + 1, size - 1) == 0;
}

/* Stops once it has found `most_zeros` more bytes zero than not.  Returns where it did. */
static char *clear_until_sparse(char *start, char *end, size_t most_zeros)
{
    char *dirty = start;
    while (start < end && most_zeros >= OS_SMALLEST_PAGE) {
        size_t size =
            min_size(OS_SMALLEST_PAGE - (uintptr_t)start % OS_SMALLEST_PAGE, (size_t)(end - start));
        if (is_zero(start, size)) {
            memset(dirty, 0, (size_t)(start - dirty));
            dirty = start + size;
            most_zeros -= size;
        } else {
            most_zeros += size;
        }
        start += size;
    }
    memset(dirty, 0, (size_t)(start - dirty));
    return start;
}

void clear_by_page(char *start, size_t size)
{
    clear_until_sparse(start, start + size, PTRDIFF_MAX);
}

void clear_large(char *start, size_t size)
{
    char *end = start + size;
    bool may_discard = size >= VAST && !page_cache_keeps_every_page();
    char *rest = clear_until_sparse(start, end, may_discard ? SPARSE_EVIDENCE : PTRDIFF_MAX);
    char *first = (char *)align_up((uintptr_t)rest, os_page_size());
    char *last = (char *)align_down((uintptr_t)end, os_page_size());
    if (first < last && huge_pages_discard(first, (size_t)(last - first))) {
        clear_by_page(rest, (size_t)(first - rest));
        rest = last;
    }
    clear_by_page(rest, (size_t)(end - rest));
}
