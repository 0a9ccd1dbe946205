/* The functions of one symbol table, sorted by address, in 12 bytes each. */
#ifndef MCXT_SYMBOLS_INDEX_H
#define MCXT_SYMBOLS_INDEX_H

#include "site/elf_symbols.h"
#include "site/symbols.h"

struct symbols_index {
    struct function *functions;
    size_t count;
    struct bytes names; /* the only part of the table that is read again */
};

/* The index is empty if there is no memory for it. */
struct symbols_index symbols_index_build(struct symbol_table table);
void symbols_index_free(struct symbols_index *index);

/* As symbols_visit(). */
bool symbols_index_visit(const struct symbols_index *index, uintptr_t offset, symbol_visitor *visit,
                         void *argument);

#endif
