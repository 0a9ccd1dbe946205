/* The input is an ELF file, read first as a file and then as if it were loaded. */
#include "fuzz.h"
#include "site/symbols_index.h"

#define MAX_SEGMENTS 16
#define MAX_LOOKUPS 64

static bool check_name(const char *name, void *unused)
{
    (void)unused;
    assert(strlen(name) != 0);
    return false;
}

static void visit_table(struct symbol_table table)
{
    struct symbols_index index = symbols_index_build(table);
    Elf64_Sym symbol;

    for (int i = 0; i < MAX_LOOKUPS && bytes_read(&table.symbols, &symbol, sizeof symbol); i++)
        symbols_index_visit(&index, symbol.st_value, check_name, NULL);
    symbols_index_free(&index);
}

/* The loader vouches for PT_LOAD segments, so those are cut down to what really is there. */
static void visit_image(struct bytes file)
{
    Elf64_Phdr segments[MAX_SEGMENTS];
    struct image image = {.bias = (uintptr_t)file.next, .segments = segments};
    struct bytes rest = file;

    bytes_take(&rest, sizeof(Elf64_Ehdr));
    for (Elf64_Phdr segment;
         image.segment_count < MAX_SEGMENTS && bytes_read(&rest, &segment, sizeof segment);) {
        if (segment.p_type == PT_LOAD)
            segment.p_filesz = bytes_slice(file, segment.p_vaddr, segment.p_filesz).left;
        segments[image.segment_count++] = segment;
    }

    volatile uint64_t hash = bytes_hash(image_build_id(&image), HASH_START);
    elf_file_matches(file, hash);
    visit_table(elf_image_symbols(&image));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes file = bytes_of(data, size);

    visit_table(elf_file_symbols(file, SHT_DYNSYM));
    visit_table(elf_file_symbols(file, SHT_SYMTAB));
    visit_image(file);
    return 0;
}
