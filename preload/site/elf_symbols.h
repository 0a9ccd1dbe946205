/* Locates the symbol tables of an ELF file or image.  Any of it may be malformed. */
#ifndef MCXT_ELF_SYMBOLS_H
#define MCXT_ELF_SYMBOLS_H

#include "site/image.h"

/* Both are empty if there is no such table. */
struct symbol_table {
    struct bytes symbols;
    struct bytes names;
};

/* Whether a file is the build that has this build_fingerprint(). */
bool elf_file_matches(struct bytes file, uint64_t fingerprint);

/* `type` is SHT_DYNSYM or SHT_SYMTAB. */
struct symbol_table elf_file_symbols(struct bytes file, uint32_t type);

/* The dynamic table, which is the only one that gets loaded. */
struct symbol_table elf_image_symbols(const struct image *image);

#endif
