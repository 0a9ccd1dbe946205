/*
 * The quarantine is a fixed number of queues, which threads take in turn.  So it is bounded
 * however many threads there are, and what a thread leaves at its exit is still verified.
 *
 * A queue's lock guards only the queue, and no other is taken under it.  What the gate refuses is
 * freed at once.
 */
#include "modes/check/quarantine.h"

#include "modes/check/fault.h"
#include "modes/check/guard.h"

#define QUEUES 8
#define QUEUE_LENGTH 512
#define QUEUE_BYTES (4 * MIB)
#define PREFETCH_DISTANCE 4

/* Clobbering all of a large allocation would fault in pages that the program never used. */
#define CLOBBER_MAX (128 * KIB)

/* Read as a pointer it faults, and as a number it is huge. */
#define CLOBBER_WORD UINT64_C(0xDFDFDFDFDFDFDFDF)

typedef uint64_t __attribute__((vector_size(CHUNK_ALIGNMENT), may_alias)) granule;

/*
 * Sizes vary too much for a processor to predict a loop over one.  So a short allocation always
 * takes this many steps, and the spare ones repeat its last granule.
 */
#define SHORT_STEPS 8

struct entry {
    char *pointer;
    uint64_t extent; /* as its guard had it while it was live */
};

struct queue {
    _Alignas(64) struct lock lock;
    uint32_t oldest;
    uint32_t count;
    size_t bytes;
    struct entry *entries; /* a ring, mapped on first use */
};

static struct queue queues[QUEUES];

static struct queue *own_queue(void)
{
    static THREAD_LOCAL struct queue *queue;
    static _Atomic unsigned turn;
    if (unlikely(!queue))
        queue = &queues[atomic_fetch_add_explicit(&turn, 1, memory_order_relaxed) % QUEUES];
    return queue;
}

MCXT_FAST size_t clobbered_bytes(const struct entry *entry)
{
    return min_size(size_with_sentinel(extent_size(entry->extent)), CLOBBER_MAX);
}

MCXT_FAST granule *granule_at(char *pointer, size_t bytes, size_t step)
{
    return (granule *)(pointer + min_size(step * sizeof(granule), bytes - sizeof(granule)));
}

MCXT_FAST void clobber(const struct entry *entry)
{
    size_t bytes = clobbered_bytes(entry);
    if (bytes > SHORT_STEPS * sizeof(granule)) {
        memset(entry->pointer, (uint8_t)CLOBBER_WORD, bytes);
        return;
    }
#pragma GCC unroll 8
    for (size_t step = 0; step < SHORT_STEPS; step++)
        *granule_at(entry->pointer, bytes, step) = (granule){CLOBBER_WORD, CLOBBER_WORD};
}

MCXT_FAST bool is_undisturbed(const struct entry *entry)
{
    char *pointer = entry->pointer;
    size_t bytes = clobbered_bytes(entry);
    granule changed = {0};
#pragma GCC unroll 8
    for (size_t step = 0; step < SHORT_STEPS; step++)
        changed |= *granule_at(pointer, bytes, step) ^ CLOBBER_WORD;
    if (changed[0] | changed[1])
        return false;

    /* If each byte equals the one a short length before it, they are all clobbered. */
    const size_t done = SHORT_STEPS * sizeof(granule);
    return bytes <= done || memcmp(pointer, pointer + done, bytes - done) == 0;
}

static MCXT_COLD _Noreturn void report_late_write(struct entry entry)
{
    const struct guard *guard = guard_of(entry.pointer);
    fault_report_write(
        "write after free", entry.pointer, guard_is_freed(guard) ? guard_site(guard) : NULL,
        fault_find_change(entry.pointer, 0, (uint8_t)CLOBBER_WORD), extent_size(entry.extent));
}

/* Its chunk, once that is seen to be undisturbed; or NULL if there is no entry. */
MCXT_FAST void *verified_chunk(struct entry entry)
{
    if (!entry.pointer)
        return NULL;
    if (unlikely(!is_undisturbed(&entry)))
        report_late_write(entry);
    return entry.pointer - extent_offset(entry.extent);
}

MCXT_FAST struct entry *entry_at(const struct queue *queue, uint32_t age)
{
    return &queue->entries[(queue->oldest + age) % QUEUE_LENGTH];
}

MCXT_FAST struct entry take_oldest(struct queue *queue)
{
    struct entry entry = *entry_at(queue, 0);
    queue->oldest++;
    queue->count--;
    SHARED_STORE(queue->bytes, queue->bytes - extent_size(entry.extent));
    return entry;
}

/* The oldest chunk, if the queue has any and at least this many bytes. */
static MCXT_SLOW void *take_if_over(struct queue *queue, size_t bytes)
{
    if (!gate_enter())
        return NULL;
    lock_acquire(&queue->lock);
    struct entry entry =
        queue->count > 0 && queue->bytes >= bytes ? take_oldest(queue) : (struct entry){0};
    lock_release(&queue->lock);
    gate_leave();
    return verified_chunk(entry);
}

/* The program has pushed an entry out of the cache by the time that it is due. */
MCXT_FAST void prefetch(const char *pointer)
{
    __builtin_prefetch(pointer);
    __builtin_prefetch((const void *)((uintptr_t)pointer + 64));
}

/* Returns the entry that has to leave, which is this one if there is no memory for the queue. */
MCXT_FAST struct entry enqueue(struct queue *queue, struct entry entry)
{
    if (unlikely(!queue->entries) && !(queue->entries = os_map(QUEUE_LENGTH * sizeof entry)))
        return entry;
    struct entry oldest = queue->count == QUEUE_LENGTH ? take_oldest(queue) : (struct entry){0};
    *entry_at(queue, queue->count) = entry;
    queue->count++;
    prefetch(entry_at(queue, PREFETCH_DISTANCE)->pointer);
    SHARED_STORE(queue->bytes, queue->bytes + extent_size(entry.extent));
    return oldest;
}

void *quarantine_admit(char *pointer)
{
    struct entry entry = {pointer, guard_of(pointer)->extent};
    guard_set_freed(guard_of(pointer));
    clobber(&entry);
    if (likely(extent_size(entry.extent) <= QUEUE_BYTES && gate_enter())) {
        struct queue *queue = own_queue();
        lock_acquire(&queue->lock);
        entry = enqueue(queue, entry);
        lock_release(&queue->lock);
        gate_leave();
    }
    return verified_chunk(entry);
}

void *quarantine_take_excess(void)
{
    struct queue *queue = own_queue();
    return likely(SHARED_LOAD(queue->bytes) <= QUEUE_BYTES) ? NULL
                                                            : take_if_over(queue, QUEUE_BYTES + 1);
}

void *quarantine_take_any(void)
{
    void *chunk = NULL;
    for (struct queue *queue = queues; !chunk && queue < queues + QUEUES; queue++)
        chunk = take_if_over(queue, 0);
    return chunk;
}

static struct entry find_disturbed(struct queue *queue)
{
    struct entry disturbed = {0};
    lock_acquire(&queue->lock);
    for (uint32_t age = 0; age < queue->count && !disturbed.pointer; age++)
        if (!is_undisturbed(entry_at(queue, age)))
            disturbed = *entry_at(queue, age);
    lock_release(&queue->lock);
    return disturbed;
}

void quarantine_verify(void)
{
    for (struct queue *queue = queues; queue < queues + QUEUES && gate_enter(); queue++) {
        struct entry disturbed = find_disturbed(queue);
        gate_leave();
        verified_chunk(disturbed);
    }
}
