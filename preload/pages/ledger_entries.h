/* The ledger's entries for ranges of pages.  A handle is never 0, which stands for none. */
#ifndef MCXT_LEDGER_ENTRIES_H
#define MCXT_LEDGER_ENTRIES_H

#include "pages/ledger.h"
#include "pages/span.h"

/* Give a span an entry, if there is a ledger with room, and take it away again. */
void entry_publish(struct span *span, enum ledger_span_kind kind, uint32_t arena, unsigned type);
void entry_withdraw(struct span *span);

MCXT_FAST struct ledger_span *entry_of(uint32_t handle)
{
    return (struct ledger_span *)((uint64_t *)ledger + handle);
}

/*
 * What jemalloc maps and unmaps, which may be parts of earlier ranges.  The caller serialises.
 * They need no ledger.
 */
void entries_add_jemalloc(uintptr_t start, size_t size);
void entries_remove_jemalloc(uintptr_t start, size_t size);

#endif
