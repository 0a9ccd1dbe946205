/*
 * A module's file is mapped and indexed at the first look-up.  The mapping stays, so that
 * names survive a later chroot or upgrade, but its pages are given back as they are used.
 *
 * Reading a mapped file that has been cut short faults.  A loaded module would not survive
 * that itself, but an unloaded one's file is often rewritten, so that is checked first.
 */
#include "site/symbols.h"

#include "base/os.h"
#include "site/module_file.h"
#include "site/symbols_index.h"

#include <errno.h>

/*
 * A fault on one name maps 64 KiB of its neighbours, so this holds file pages to about
 * 1 MiB.  Repeats are not counted: each rule asks about the same few frames in turn.
 */
#define LOOKUPS_BETWEEN_DISCARDS 16

struct module_symbols {
    struct module_file file;
    struct symbols_index exported;
    struct symbols_index all;
    bool exported_in_image; /* rather than in the file */
    unsigned load_count;    /* the module's, when these were read */
};

/* The look-ups whose pages may be resident. */
static struct {
    struct module_symbols *symbols;
    uintptr_t offset;
} recent[LOOKUPS_BETWEEN_DISCARDS];
static size_t recent_count;

static void discard_file_pages(const struct module_symbols *symbols)
{
    const struct bytes *contents = &symbols->file.contents;
    if (contents->left != 0)
        os_discard((void *)contents->next, align_up(contents->left, os_page_size()));
}

static void discard_recent(void)
{
    for (size_t i = 0; i < recent_count; i++) {
        size_t first = 0;
        while (recent[first].symbols != recent[i].symbols)
            first++;
        if (first == i)
            discard_file_pages(recent[i].symbols);
    }
    recent_count = 0;
}

static void note_lookup(struct module_symbols *symbols, uintptr_t offset)
{
    for (size_t i = 0; i < recent_count; i++) {
        if (recent[i].symbols == symbols && recent[i].offset == offset)
            return;
    }
    if (recent_count == COUNT_OF(recent))
        discard_recent();
    recent[recent_count].symbols = symbols;
    recent[recent_count++].offset = offset;
}

static void symbols_read(struct module_symbols *symbols, struct module_record *record)
{
    symbols->file = module_file_map(record);
    symbols->load_count = record->load_count;

    struct symbol_table exported = elf_file_symbols(symbols->file.contents, SHT_DYNSYM);
    struct image image;
    symbols->exported_in_image = exported.symbols.left == 0 && module_image(record, &image);
    if (symbols->exported_in_image)
        exported = elf_image_symbols(&image);

    symbols->exported = symbols_index_build(exported);
    symbols->all = symbols_index_build(elf_file_symbols(symbols->file.contents, SHT_SYMTAB));
    discard_file_pages(symbols);
}

static void symbols_drop(struct module_symbols *symbols)
{
    symbols_index_free(&symbols->exported);
    symbols_index_free(&symbols->all);
    module_file_unmap(&symbols->file);
}

static bool symbols_are_current(struct module_symbols *symbols, struct module_record *record)
{
    bool same_load = module_is_loaded(record) && symbols->load_count == record->load_count;
    struct image image;

    if (symbols->exported_in_image)
        return same_load && module_image(record, &image);
    if (!same_load && !module_file_is_unchanged(record, &symbols->file))
        return false;
    symbols->load_count = record->load_count;
    return true;
}

static struct module_symbols *symbols_of(struct module_record *record)
{
    if (record->symbols == NULL)
        record->symbols = module_allocate(sizeof *record->symbols);

    /* A new one has a load count of zero, which is never current. */
    struct module_symbols *symbols = record->symbols;
    if (symbols != NULL && !symbols_are_current(symbols, record)) {
        symbols_drop(symbols);
        symbols_read(symbols, record);
    }
    return symbols;
}

bool symbols_visit(const struct module *module, uintptr_t offset, symbol_visitor *visit,
                   void *argument)
{
    if (module == NULL)
        return false;

    int saved_errno = errno;
    struct module_symbols *symbols = symbols_of(module_record_of(module));
    errno = saved_errno;
    if (symbols == NULL)
        return false;

    note_lookup(symbols, offset);
    return symbols_index_visit(&symbols->exported, offset, visit, argument) ||
           symbols_index_visit(&symbols->all, offset, visit, argument);
}
