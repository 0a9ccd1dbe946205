/*
 * A shard is a context behind a lock, with the page heap as its source of blocks.
 *
 * An arena has one for each size class, and gets more, its siblings, only while threads that are
 * running side by side keep finding them all locked.  No block belongs to a thread: whoever holds
 * the lock may allocate from any of them, free into it or purge it.  Shards are never freed.
 *
 * No system call is made under a shard's lock.  A function that needs one drops the lock for it,
 * and says so.  Everything here needs the gate.
 */
#ifndef MCXT_SHARD_H
#define MCXT_SHARD_H

#include "base/lock.h"
#include "heap/arena.h"
#include "pages/span.h"

/* Beyond this, sites and rules are served from the common arena. */
#define MAX_SHARDS 32768

/* See block_queue.h. */
enum block_queue {
    QUEUE_IDLE,
    QUEUE_STALE,
    QUEUE_COUNT
};

/* NOLINTNEXTLINE(*.Padding): what is read without the lock is kept off the lock's cache line. */
struct shard {
    struct arena *arena;
    struct shard *next_in_bucket;       /* of the arena's table */
    struct shard *_Atomic next_sibling; /* round a ring */
    struct shard *next_in_class;        /* see shard_newest_lender() */
    uint32_t number;
    uint8_t size_class;
    uint8_t type;          /* the policy that names its context's type */
    bool tags_pages;       /* its chunks may be freed inline: see freed_mark.h */
    _Atomic bool has_room; /* in some block other than the current one */

    _Alignas(CACHE_LINE) struct lock lock;
    struct contention contention;
    uint8_t small_releases; /* of blocks, while the context was small */
    uint8_t last_thread;    /* to allocate here, as a number that few threads share */
    uint32_t fork_count;    /* the process's, when this was last allocated from */
    uint32_t refused_size; /* the least that an aset could not borrow for, since its newest block */
    struct ring queues[QUEUE_COUNT];
    ptrdiff_t purge_credit;      /* see purge.h */
    struct span *released;       /* blocks to give to the page heap when the lock is dropped */
    struct mcxt_context context; /* the rest of its type's struct follows */
};

MCXT_FAST struct shard *span_shard(const struct span *span)
{
    return atomic_load_explicit(&span->shard, memory_order_acquire);
}

/* The arena's first shard of a class, or NULL. */
struct shard *shard_find(struct arena *arena, unsigned size_class);

/* The same, but it is made if need be.  NULL if there is no memory or no number for it. */
struct shard *shard_of_class(struct arena *arena, unsigned size_class);

/* By number, from 0. */
size_t shard_count(void);
struct shard *shard_at(size_t number);

/* Starts the list of a class's shards that no rule has chosen, which lend each other blocks. */
struct shard *shard_newest_lender(unsigned size_class);

void shard_lock(struct shard *shard);

/* Locks this shard or, if it is busy, a sibling, which may be new.  Returns the one. */
struct shard *shard_lock_any(struct shard *shard);

/* Locks the shard that has the block, which must have a chunk of the caller's. */
struct shard *shard_lock_for(const struct span *span);

void shard_unlock(struct shard *shard);

/* For a thread that holds one lock, and may only try a second. */
bool shard_try_second(struct shard *shard);
void shard_unlock_second(struct shard *shard);

/* Releases the locks that the calling thread holds, if any, when it will never get to do so. */
void shard_abandon_lock(void);

/* Gives a block that is not current to another shard of its class.  Needs both locks. */
void shard_move_block(struct span *span, struct shard *to);

#endif
