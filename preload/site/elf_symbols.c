#include "site/elf_symbols.h"

struct gnu_hash_header {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t filter_words;
    uint32_t filter_shift;
};

/* Zeroed, and so without sections or segments, unless it is usable. */
static Elf64_Ehdr file_header(struct bytes file)
{
    Elf64_Ehdr header = BYTES_READ(&file, Elf64_Ehdr);
    return elf_header_is_usable(&header) ? header : (Elf64_Ehdr){0};
}

bool elf_file_matches(struct bytes file, uint64_t fingerprint)
{
    Elf64_Ehdr header = file_header(file);
    struct bytes segments = bytes_slice(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
    struct bytes id = bytes_failure();
    Elf64_Phdr segment;

    for (struct bytes rest = segments; id.left == 0 && bytes_read(&rest, &segment, sizeof segment);)
        if (segment.p_type == PT_NOTE)
            id = notes_build_id(bytes_slice(file, segment.p_offset, segment.p_filesz),
                                segment.p_align);
    return segments.left != 0 && build_fingerprint(id, segments) == fingerprint;
}

static Elf64_Shdr section_at(struct bytes sections, uint64_t index)
{
    bytes_take(&sections, index * sizeof(Elf64_Shdr));
    return BYTES_READ(&sections, Elf64_Shdr);
}

struct symbol_table elf_file_symbols(struct bytes file, uint32_t type)
{
    Elf64_Ehdr header = file_header(file);
    struct bytes sections = bytes_slice(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));

    for (size_t i = 0; i < sections.left / sizeof(Elf64_Shdr); i++) {
        Elf64_Shdr symbols = section_at(sections, i);
        if (symbols.sh_type != type || symbols.sh_entsize != sizeof(Elf64_Sym))
            continue;
        Elf64_Shdr names = section_at(sections, symbols.sh_link);
        if (names.sh_type == SHT_STRTAB)
            return (struct symbol_table){bytes_slice(file, symbols.sh_offset, symbols.sh_size),
                                         bytes_slice(file, names.sh_offset, names.sh_size)};
    }
    return (struct symbol_table){0};
}

/* Zero if the tag is absent. */
static uint64_t dynamic_value(const struct image *image, int64_t tag)
{
    struct bytes entries = image_segment(image, PT_DYNAMIC);
    Elf64_Dyn entry;

    while (bytes_read(&entries, &entry, sizeof entry) && entry.d_tag != DT_NULL) {
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    }
    return 0;
}

static struct bytes dynamic_bytes(const struct image *image, int64_t tag)
{
    uintptr_t address = dynamic_value(image, tag);
    if (address == 0)
        return bytes_failure();
    return image_bytes_at(image, image->is_dynamic_relocated ? address : image->bias + address);
}

/* The last symbol ends the chain of the highest bucket, and its hash has the low bit set. */
static uint64_t count_by_gnu_hash(struct bytes table)
{
    struct gnu_hash_header header = BYTES_READ(&table, struct gnu_hash_header);
    bytes_take(&table, header.filter_words * sizeof(uint64_t));
    struct bytes buckets = bytes_take(&table, header.bucket_count * sizeof(uint32_t));

    uint64_t last = 0;
    while (buckets.left != 0)
        last = max_size(last, BYTES_READ(&buckets, uint32_t));
    if (last < header.first_symbol)
        return 0;

    bytes_take(&table, (last - header.first_symbol) * sizeof(uint32_t));
    for (uint32_t hash; bytes_read(&table, &hash, sizeof hash); last++) {
        if (hash & 1)
            return last + 1;
    }
    return 0;
}

/* Only the hash tables know how many dynamic symbols there are. */
static uint64_t count_dynamic_symbols(const struct image *image)
{
    struct bytes table = dynamic_bytes(image, DT_HASH);
    if (table.failed)
        return count_by_gnu_hash(dynamic_bytes(image, DT_GNU_HASH));

    bytes_take(&table, sizeof(uint32_t)); /* the number of buckets */
    return BYTES_READ(&table, uint32_t);
}

struct symbol_table elf_image_symbols(const struct image *image)
{
    uint64_t size = count_dynamic_symbols(image) * sizeof(Elf64_Sym);
    return (struct symbol_table){
        bytes_slice(dynamic_bytes(image, DT_SYMTAB), 0, size),
        bytes_slice(dynamic_bytes(image, DT_STRTAB), 0, dynamic_value(image, DT_STRSZ))};
}
