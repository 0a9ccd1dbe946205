/*
 * The ledger is where the shim notes what it holds, for MCXT_STATS and MCXT_LIVE.  It is always up
 * to date, since a process that is idle or has been killed cannot be asked.  With MCXT_LIVE it is a
 * mapped file, and otherwise private memory.  Its address never changes.
 *
 * No allocation depends on what is in it.  An offset that is read back is checked before use.
 */
#ifndef MCXT_LEDGER_H
#define MCXT_LEDGER_H

#include "base/lock.h"
#include "chunk.h"
#include "pages/ledger_format.h"

/* NULL unless a setting asks for one. */
extern MCXT_HIDDEN struct ledger_header *ledger;

/* Guards the adding of records.  It comes after every other lock. */
extern struct lock ledger_lock;

struct ledger_options {
    const char *folder;   /* for its file, or NULL */
    const char *variable; /* that asked for the file */
    bool is_needed;       /* even if it has to be in private memory */
    uint32_t flags, policy;
    uint64_t decay_ms;
    const char *program;
};

/* If the file cannot be made, says so and does without. */
void ledger_start(const struct ledger_options *options);

/*
 * Adds a copy of a record of `size` bytes, followed by the strings up to a NULL.  Returns the copy,
 * or NULL if there is no room.  Takes the lock.
 */
void *ledger_add(enum ledger_kind kind, const void *record, size_t size,
                 const char *const *strings);

/* Needs the lock.  A zeroed record that readers cannot see yet, or NULL if there is no room. */
void *ledger_begin(enum ledger_kind kind, size_t size);
void ledger_commit(void);

/* The bytes in use.  Any thread may ask. */
size_t ledger_used(void);

/* What it adds to the process's anonymous memory. */
size_t ledger_private_bytes(void);

/*
 * The first record of a kind after `record`, or from the start if that is NULL; or NULL.  One that
 * has less than `least_size` is passed over, since another process may have written to the file.
 */
void *ledger_next(const void *record, enum ledger_kind kind, size_t least_size);

/* With the gate closed from one to the other.  The child gets a file of its own. */
void ledger_before_fork(void);
void ledger_after_fork(bool in_child);

/* In a child: whether there was no memory for that, so that it writes to its parent's. */
bool ledger_is_parents(void);

/* Removes the file.  Safe in a signal handler, and does nothing in the child of a vfork(). */
void ledger_finish(void);

#endif
