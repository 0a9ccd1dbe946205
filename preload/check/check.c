/* guard.h has the layout of an allocation.  Those of other allocators are left as they are. */
#include "check/check.h"

#include <errno.h>

#include "check/guard.h"
#include "check/quarantine.h"
#include "check/verify.h"
#include "heap/large.h"
#include "heap/refill.h"
#include "process.h"
#include "release.h"
#include "resize.h"

/* An allocation that moves in order to grow gets this fraction extra, so copying stays linear. */
#define GROWTH_SLACK_DIVISOR 4

static MCXT_SLOW const struct site_node *add_site(struct frame frame)
{
    struct site_node spares[SITE_DEPTH];
    lock_acquire(&site_lock);
    const struct site_node *site = site_resolve(frame, spares);
    lock_release(&site_lock);
    return site->is_cached ? site : NULL;
}

/* Makes an allocation of `size` bytes, at `offset` in a chunk that has room for it. */
static char *enclose(char *chunk, size_t offset, size_t size, struct frame frame)
{
    const struct site_node *site = site_lookup(frame);
    char *pointer = chunk + offset;
    guard_set_live(guard_of(pointer), size, offset, likely(site) ? site : add_site(frame));
    sentinel_write(pointer, size);
    return pointer;
}

static void *allocate_with_slack(const struct request *request, size_t slack)
{
    struct request padded = *request;
    padded.size = request->alignment + size_with_sentinel(request->size) + slack;
    char *chunk = allocate_unchecked(&padded);
    if (unlikely(!chunk || !address_map_get(chunk)))
        return chunk;
    return enclose(chunk, request->alignment, request->size, request->frame);
}

static bool is_for_another_allocator(const struct request *request)
{
    return request->alignment > BLOCK_UNIT ||
           (process.settings.policy >= POLICY_JEMALLOC && !process.has_rules);
}

static void *try_allocate(const struct request *request)
{
    return unlikely(is_for_another_allocator(request)) ? allocate_unchecked(request)
                                                       : allocate_with_slack(request, 0);
}

void *check_allocate(const struct request *request)
{
    if (unlikely(request->size > REQUEST_MAX))
        return out_of_memory();
    void *pointer = try_allocate(request);
    if (unlikely(!pointer) && quarantine_drain())
        pointer = try_allocate(request);
    int perturb = process_perturb_byte();
    if (unlikely(perturb) && pointer && !request->zeroed)
        memset(pointer, ~perturb, request->size);
    return pointer;
}

void check_release(void *pointer)
{
    if (likely(verify_allocation(pointer)))
        quarantine_admit(pointer);
    else
        release_unchecked(pointer, NULL);
}

/* NULL, with nothing changed, if there is no memory. */
static void *move(char *pointer, size_t size, struct frame frame)
{
    const struct request request = {size, CHUNK_ALIGNMENT, false, frame};
    size_t old_size = guard_size(guard_of(pointer));
    int saved = errno;
    void *moved = NULL;
    if (size > old_size && size - old_size < old_size / GROWTH_SLACK_DIVISOR)
        moved = allocate_with_slack(&request, old_size / GROWTH_SLACK_DIVISOR);
    if (!moved)
        moved = check_allocate(&request);
    if (!moved)
        return NULL;
    errno = saved;
    memcpy(moved, pointer, min_size(old_size, size));
    quarantine_admit(pointer);
    return moved;
}

void *check_resize(void *pointer, size_t size, struct frame frame)
{
    struct span *span = verify_allocation(pointer);
    if (!span)
        return resize_foreign(pointer, size);
    size_t offset = guard_offset(guard_of(pointer)), needed = offset + size_with_sentinel(size);
    char *chunk = (char *)pointer - offset;
    size_t room = usable_size_unchecked(chunk, span);
    if (needed <= room && needed >= room / 2)
        return enclose(chunk, offset, size, frame);

    char *resized = span_is_block(span) || needed > REQUEST_MAX ? NULL : large_resize(span, needed);
    if (resized)
        return enclose(resized, offset, size, frame);
    void *moved = move(pointer, size, frame);
    /* Shrinking never fails on glibc. */
    return moved || needed > room ? moved : enclose(chunk, offset, size, frame);
}

size_t check_usable_size(void *pointer)
{
    return verify_allocation(pointer) ? guard_size(guard_of(pointer))
                                      : usable_size_unchecked(pointer, NULL);
}

bool check_owns(const void *pointer)
{
    return verify_find_span(pointer) != NULL;
}

void check_before_fork(void)
{
    if (process.settings.check)
        quarantine_before_fork();
}

void check_after_fork(bool in_child)
{
    (void)in_child; /* A child inherits the quarantine along with the heap. */
    if (process.settings.check)
        quarantine_after_fork();
}

void check_finish(void)
{
    quarantine_verify();
}
