/*
 * Windows are sampled as a reservoir: once it is full, the Nth replaces a random one with a chance
 * that falls as 1/N.  So memory and disk are bounded, and the time grows only as log N.
 *
 * That growth also keeps the 32-bit ticks from wrapping: a full reservoir takes 2^20 of them, and
 * 2^64 allocations would fill it some 30 times.
 *
 * All state is under ledger_lock.  A chunk that is not recorded takes no lock, at birth or death.
 */
#include "modes/record/recorder.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "modes/record/recording_format.h"
#include "pages/ledger.h"
#include "pages/live_file.h"
#include "site/site_numbers.h"

/* The many small processes of a script leave no file. */
#define BYTES_BEFORE_RECORDING MIB

#define OBJECTS (RECORDING_WINDOWS * WINDOW_OBJECTS)

#define FILE_SIZE (sizeof(struct recording) + RECORDING_WINDOWS * sizeof(struct recorded_window))

bool is_recording;
THREAD_LOCAL struct recorder_window recorder_window;
uint64_t *_Atomic recorder_marks;

/* Finds a live recorded chunk by its address.  An object is named by its index plus 1. */
struct index {
    uint64_t marks[RECORDER_BUCKETS / 64];
    uint32_t buckets[RECORDER_BUCKETS]; /* the first object in each, or 0 */
    struct {
        uint32_t next;
        uint32_t high_address; /* the bits that the bucket does not give */
        uint32_t bucket;       /* plus 1; or 0 once it has died */
    } links[OBJECTS];
    uint32_t serials[RECORDING_WINDOWS]; /* of the window that has each slot */
};

static struct live_file file;
static _Atomic size_t unrecorded_bytes; /* of all threads, before there is a recording */

static struct {
    struct recording *recording;
    struct index *index;
    size_t size, accessible, slots; /* of which the file has room for this many */
    uint64_t seen, random;
    uint32_t tick, threads, forks;
    bool has_file, has_failed;
} state;

void recorder_start(const char *folder)
{
    file.variable = "MCXT_RECORD";
    file.folder = folder;
    file.suffix = "recording";
    is_recording = true;
}

bool recorder_has_file(void)
{
    return state.has_file;
}

static uint32_t high_address_of(const void *chunk)
{
    return (uint32_t)((uintptr_t)chunk / CHUNK_ALIGNMENT / RECORDER_BUCKETS);
}

static struct recorded_object *object_at(uint32_t index)
{
    return &state.recording->windows[index / WINDOW_OBJECTS].objects[index % WINDOW_OBJECTS];
}

static uint32_t now(void)
{
    return (uint32_t)(os_milliseconds() - state.recording->start);
}

static bool make_room(size_t slots)
{
    size_t size =
        align_up(sizeof(struct recording) + slots * sizeof(struct recorded_window), os_page_size());
    if (size > state.accessible) {
        if (size > state.size || !live_file_open_pages((char *)state.recording + state.accessible,
                                                       size - state.accessible))
            return false;
        state.accessible = size;
    }
    return true;
}

/* A child reuses its parent's, which spares it another mapping for each generation. */
static bool clear_index(void)
{
    if (state.index)
        return os_discard(state.index, align_up(sizeof *state.index, os_page_size()));
    state.index = os_map_sparse(sizeof *state.index);
    return state.index != NULL;
}

static bool create_file(void)
{
    if (state.recording)
        os_unmap(state.recording, state.size); /* the parent's */
    state.accessible = 0;
    state.size = align_up(FILE_SIZE, os_page_size());
    state.recording = live_file_create(&file, NULL, &state.size);
    if (state.recording && !make_room(1)) {
        live_file_abandon(&file, ENOSPC);
        os_unmap(state.recording, state.size);
        state.recording = NULL;
    }
    return state.recording != NULL;
}

static bool open_recording(void)
{
    if (!clear_index() || !create_file()) {
        state.has_failed = true;
        return false;
    }
    state.seen = state.tick = 0;
    state.slots = RECORDING_WINDOWS;
    state.recording->start = os_milliseconds();
    memcpy(state.recording->magic, RECORDING_MAGIC, sizeof state.recording->magic);
    state.has_file = true;
    recorder_marks = state.index->marks;
    return true;
}

static void update_mark(struct index *index, uint32_t bucket)
{
    uint64_t *word = &index->marks[bucket / 64], bit = UINT64_C(1) << bucket % 64;
    SHARED_STORE(*word, index->buckets[bucket] ? *word | bit : *word & ~bit);
}

static void unlink_object(struct index *index, uint32_t *link)
{
    uint32_t object = *link - 1;
    *link = index->links[object].next;
    update_mark(index, index->links[object].bucket - 1);
    index->links[object].bucket = 0;
}

static void empty_slot(struct index *index, size_t slot)
{
    SHARED_STORE(state.recording->windows[slot].count, 0);
    for (uint32_t object = slot * WINDOW_OBJECTS; object < (slot + 1) * WINDOW_OBJECTS; object++) {
        if (!index->links[object].bucket)
            continue;
        uint32_t *link = &index->buckets[index->links[object].bucket - 1];
        while (*link != object + 1)
            link = &index->links[*link - 1].next;
        unlink_object(index, link);
    }
}

/* SplitMix64.  The same on every run, which makes tuning repeatable. */
static uint64_t random_below(uint64_t limit)
{
    uint64_t bits = state.random += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return (bits ^ bits >> 31) % limit;
}

/* Plus 1; or 0 if this window is not to be recorded.  A folder that fills ends the growth. */
static uint32_t choose_slot(struct index *index)
{
    uint64_t seen = state.recording->windows_seen = ++state.seen;
    if (seen <= state.slots && make_room(seen))
        return (uint32_t)(state.recording->window_count = seen);
    state.slots = min_size(state.slots, seen - 1);
    size_t slot = random_below(seen);
    if (slot >= state.slots)
        return 0;
    empty_slot(index, slot);
    return (uint32_t)slot + 1;
}

/* Signals wait: the child of a handler that forked in here would replace or clear this file. */
static MCXT_SLOW void next_window(struct recorder_window *window)
{
    int saved = errno;
    sigset_t all, blocked;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &blocked);
    lock_acquire(&ledger_lock);
    struct index *index =
        state.has_file || (!state.has_failed && open_recording()) ? state.index : NULL;
    window->left = WINDOW_OBJECTS;
    window->slot = index ? (uint16_t)choose_slot(index) : 0;
    if (window->slot) {
        window->thread = window->thread ? window->thread : ++state.threads;
        state.recording->windows[window->slot - 1].thread = window->thread;
        index->serials[window->slot - 1] = window->serial = (uint32_t)state.seen;
    }
    lock_release(&ledger_lock);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    errno = saved;
}

static void add_object(const struct recorder_window *window, void *chunk, size_t size,
                       uint32_t site)
{
    uint32_t position = WINDOW_OBJECTS - 1 - window->left;
    uint32_t object = (window->slot - 1) * WINDOW_OBJECTS + position;
    uint32_t bucket = recorder_bucket_of(chunk);
    struct index *index = state.index;
    *object_at(object) = (struct recorded_object){site, (uint32_t)size, ++state.tick, now(), 0, 0};
    __atomic_store_n(&state.recording->windows[window->slot - 1].count, position + 1,
                     __ATOMIC_RELEASE);
    index->links[object].next = index->buckets[bucket];
    index->links[object].high_address = high_address_of(chunk);
    index->links[object].bucket = bucket + 1;
    index->buckets[bucket] = object + 1;
    update_mark(index, bucket);
}

/* A window may lose its slot while it is open, or else idle threads could hold them all. */
static MCXT_SLOW void record_birth(struct recorder_window *window, void *chunk, size_t size,
                                   struct frame frame)
{
    uint32_t site = site_number_at(frame);
    lock_acquire(&ledger_lock);
    if (state.index->serials[window->slot - 1] == window->serial)
        add_object(window, chunk, size, site);
    else
        window->slot = 0;
    lock_release(&ledger_lock);
}

static bool is_too_early(size_t size)
{
    if (atomic_load_explicit(&unrecorded_bytes, memory_order_relaxed) >= BYTES_BEFORE_RECORDING)
        return false;
    atomic_fetch_add_explicit(&unrecorded_bytes, size, memory_order_relaxed);
    return true;
}

void recorder_note_birth(void *chunk, size_t size, struct frame frame)
{
    struct recorder_window *window = &recorder_window;
    if (window->forks != state.forks)
        *window = (struct recorder_window){.forks = state.forks};
    if (recorder_skips() || (window->left == 0 && is_too_early(size)) || !gate_enter())
        return;
    if (window->left == 0)
        next_window(window);
    window->left--;
    if (window->slot)
        record_birth(window, chunk, size, frame);
    gate_leave();
}

void recorder_note_death(const void *chunk)
{
    if (!recorder_may_have(chunk) || !gate_enter())
        return;
    struct index *index = state.index;
    lock_acquire(&ledger_lock);
    uint32_t *link = &index->buckets[recorder_bucket_of(chunk)];
    while (*link && index->links[*link - 1].high_address != high_address_of(chunk))
        link = &index->links[*link - 1].next;
    if (*link) {
        struct recorded_object *object = object_at(*link - 1);
        object->death_time = now();
        __atomic_store_n(&object->death_tick, ++state.tick, __ATOMIC_RELEASE);
        unlink_object(index, link);
    }
    lock_release(&ledger_lock);
    gate_leave();
}

/*
 * If a signal handler has forked, a call may be about to finish writing to the parent's recording.
 * So that stays mapped for now, and the thread's window is left for its next call to start afresh.
 */
void recorder_after_fork(void)
{
    state.forks++;
    recorder_marks = NULL;
    unrecorded_bytes = 0;
    state.has_file = false;
}
