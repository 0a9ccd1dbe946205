/* MCXT_RECORD: the births and deaths of a bounded sample of chunks.  Needs a ledger in a file. */
#ifndef MCXT_RECORDER_H
#define MCXT_RECORDER_H

#include "chunk.h"
#include "site/site_tree.h"

/* One thread's place.  All zero at first. */
struct recorder_window {
    uint16_t left;   /* births before the next window */
    uint16_t slot;   /* of the window that is being recorded, plus 1; or 0 */
    uint32_t thread; /* from 1 */
    uint32_t serial; /* tells it from the later windows in its slot */
    uint32_t forks;  /* that the process had come through when it was opened */
};

extern THREAD_LOCAL struct recorder_window recorder_window;

extern MCXT_HIDDEN bool is_recording;

#define RECORDER_BUCKETS ((size_t)1 << 22)

/*
 * A bit for each bucket that is not empty, or NULL until there is a recording.  Every free asks,
 * and the buckets themselves would not stay in the cache.
 */
extern MCXT_HIDDEN uint64_t *_Atomic recorder_marks;

void recorder_start(const char *folder);

/* This and recorder_note_death() pass the gate by themselves, and miss what it refuses. */
void recorder_note_birth(void *chunk, size_t size, struct frame frame);

/* A shortcut: true, with the birth counted, if that is all there is to do. */
MCXT_FAST bool recorder_skips(void)
{
    struct recorder_window *window = &recorder_window;
    if (window->slot || window->left == 0)
        return false;
    window->left--;
    return true;
}

/* Neighbours get neighbouring buckets, so that a free finds its own in the cache. */
MCXT_FAST uint32_t recorder_bucket_of(const void *chunk)
{
    return (uintptr_t)chunk / CHUNK_ALIGNMENT % RECORDER_BUCKETS;
}

/* A recorded chunk keeps its bucket from being empty, so no lock is needed to see that it is. */
MCXT_FAST bool recorder_may_have(const void *chunk)
{
    const uint64_t *marks = atomic_load_explicit(&recorder_marks, memory_order_acquire);
    uint32_t bucket = recorder_bucket_of(chunk);
    return unlikely(marks) && SHARED_LOAD(marks[bucket / 64]) >> bucket % 64 & 1;
}

/* Before the chunk goes.  Takes any pointer. */
void recorder_note_death(const void *chunk);

/* In the child, which starts a recording of its own. */
void recorder_after_fork(void);

/* Whether this process has left one. */
bool recorder_has_file(void);

#endif
