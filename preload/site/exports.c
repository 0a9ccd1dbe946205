#include "site/exports.h"

#include <gnu/lib-names.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/os.h"
#include "site/program_headers.h"

/* The loader always defines it.  Weak, so that the shim does not list the loader as needed. */
#pragma weak _r_debug

/* No table of a module is this far from its dynamic section: its own code could not reach it. */
#define MODULE_REACH ((uintptr_t)1 << 36)

#define VERSION_HIDDEN 0x8000
#define SYMBOL_TYPE(symbol) ELF64_ST_TYPE((symbol)->st_info) /* the same in both ELF classes */

typedef ElfW(Sym) elf_symbol;

struct symbol_table {
    elf_symbol *symbols;
    const char *strings;
    const ElfW(Half) * versions; /* may be NULL */
    const uint32_t *gnu_hash;    /* this or the next may be NULL */
    const uint32_t *sysv_hash;
    const char *soname;
};

/* The symbols that may bear one name: `first` up to, but not including, `end`. */
struct candidates {
    uint32_t first;
    uint32_t end;
};

/* An entry is published before its symbol changes.  There is room for every version of each. */
static struct {
    const elf_symbol *symbol;
    ElfW(Addr) value;
} originals[64];
static atomic_uint original_count;

static const ElfW(Dyn) * dynamic_entry(const struct link_map *module, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry;
    return NULL;
}

static bool are_within(uintptr_t a, uintptr_t b, uintptr_t distance)
{
    return a - b < distance || b - a < distance;
}

/*
 * glibc leaves a read-only dynamic section as it is, such as the vDSO's.  An address does not
 * show which it is, since a module can be loaded above or below the place that it was linked for.
 */
bool exports_are_relocated(const struct link_map *module)
{
    const ElfW(Dyn) *strings = dynamic_entry(module, DT_STRTAB);
    if (!strings || module->l_addr == 0)
        return true;
    /* With the usual large bias only one reading is near the module, which takes no system call. */
    if (!are_within(module->l_addr, 0, 2 * MODULE_REACH))
        return are_within(strings->d_un.d_ptr, (uintptr_t)module->l_ld, MODULE_REACH);

    struct image image = program_headers_find(module);
    const Elf64_Phdr *dynamic = image_header(&image, PT_DYNAMIC);
    return !dynamic || dynamic->p_flags & PF_W;
}

static void *dynamic_address(const struct link_map *module, ElfW(Sxword) tag, ElfW(Addr) bias)
{
    const ElfW(Dyn) *entry = dynamic_entry(module, tag);
    return entry ? (void *)(entry->d_un.d_ptr + bias) : NULL;
}

static struct symbol_table table_of(const struct link_map *module)
{
    ElfW(Addr) bias = exports_are_relocated(module) ? 0 : module->l_addr;
    const char *strings = dynamic_address(module, DT_STRTAB, bias);
    const ElfW(Dyn) *soname = dynamic_entry(module, DT_SONAME);
    return (struct symbol_table){
        .symbols = strings ? dynamic_address(module, DT_SYMTAB, bias) : NULL,
        .strings = strings,
        .versions = dynamic_address(module, DT_VERSYM, bias),
        .gnu_hash = dynamic_address(module, DT_GNU_HASH, bias),
        .sysv_hash = dynamic_address(module, DT_HASH, bias),
        .soname = strings && soname ? strings + soname->d_un.d_val : "",
    };
}

/* Not strcmp(), which a sanitizer or a second preload may wrap with code that allocates. */
static bool same_text(const char *a, const char *b)
{
    for (; *a == *b; a++, b++)
        if (*a == '\0')
            return true;
    return false;
}

struct gnu_hash_header {
    uint32_t bucket_count;
    uint32_t first_hashed; /* the symbols before it are undefined or local */
    uint32_t filter_words;
    uint32_t filter_shift;
    ElfW(Addr) filter[];
};

static struct candidates gnu_candidates(const struct gnu_hash_header *header, const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;

    const uint32_t *buckets = (const uint32_t *)(header->filter + header->filter_words);
    const uint32_t *chains = buckets + header->bucket_count;
    uint32_t first = header->bucket_count ? buckets[hash % header->bucket_count] : 0;
    if (first == 0)
        return (struct candidates){0, 0};

    uint32_t last = first;
    while (!(chains[last - header->first_hashed] & 1))
        last++;
    return (struct candidates){first, last + 1};
}

/* A table with only the old hash is rare enough to be searched from end to end. */
static struct candidates all_symbols(const struct symbol_table *table)
{
    return (struct candidates){0, table->sysv_hash ? table->sysv_hash[1] : 0};
}

static struct candidates definitions(const struct symbol_table *table, const char *name)
{
    if (!table->symbols)
        return (struct candidates){0, 0};
    return table->gnu_hash ? gnu_candidates((const void *)table->gnu_hash, name)
                           : all_symbols(table);
}

static struct candidates references(const struct symbol_table *table)
{
    if (!table->symbols)
        return (struct candidates){0, 0};
    const struct gnu_hash_header *header = (const void *)table->gnu_hash;
    return header ? (struct candidates){0, header->first_hashed} : all_symbols(table);
}

static bool is_named(const struct symbol_table *table, const elf_symbol *symbol, const char *name)
{
    return same_text(table->strings + symbol->st_name, name);
}

static ElfW(Addr) original_value(const elf_symbol *symbol)
{
    ElfW(Addr) value = __atomic_load_n(&symbol->st_value, __ATOMIC_ACQUIRE);
    unsigned count = atomic_load_explicit(&original_count, memory_order_acquire);
    for (unsigned i = 0; i < count; i++)
        if (originals[i].symbol == symbol)
            return originals[i].value;
    return value;
}

static void *function_address(const struct link_map *module, const elf_symbol *symbol)
{
    ElfW(Addr) address = module->l_addr + original_value(symbol);
    if (SYMBOL_TYPE(symbol) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return (void *)address;
}

void *exports_find(const struct link_map *module, const char *name)
{
    struct symbol_table table = table_of(module);
    struct candidates range = definitions(&table, name);
    for (uint32_t i = range.first; i < range.end; i++) {
        const elf_symbol *symbol = &table.symbols[i];
        bool is_default = !table.versions || !(table.versions[i] & VERSION_HIDDEN);
        if (symbol->st_shndx != SHN_UNDEF && is_default && is_named(&table, symbol, name))
            return function_address(module, symbol);
    }
    return NULL;
}

void *exports_find_from(const struct link_map *module, const char *name)
{
    for (; module; module = exports_successor(module)) {
        void *function = exports_find(module, name);
        if (function)
            return function;
    }
    return NULL;
}

bool exports_lacks(const struct link_map *module, const char *name)
{
    struct symbol_table table = table_of(module);
    struct candidates range = references(&table);
    for (uint32_t i = range.first; i < range.end; i++)
        if (table.symbols[i].st_shndx == SHN_UNDEF && is_named(&table, &table.symbols[i], name))
            return true;
    return false;
}

/*
 * A program may define _r_debug itself.  Before 2.35 glibc then fills in that one, but since then
 * it does not.  Nor is that the right list for a shim that was loaded into another namespace.
 */
static const struct link_map *find_first_module(void)
{
    struct dl_find_object shim;
    if (!GLIBC_FINDS_OBJECTS || _dl_find_object(_DYNAMIC, &shim) != 0 || !shim.dlfo_link_map)
        return _r_debug.r_map;
    const struct link_map *module = shim.dlfo_link_map;
    while (module->l_prev)
        module = module->l_prev;
    return module;
}

const struct link_map *exports_program(void)
{
    static const struct link_map *_Atomic known;
    const struct link_map *module = atomic_load_explicit(&known, memory_order_relaxed);
    if (!module) {
        module = find_first_module();
        atomic_store_explicit(&known, module, memory_order_relaxed);
    }
    return module;
}

const struct link_map *exports_shim(void)
{
    const struct link_map *module = exports_program();
    while (module && module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module;
}

static const struct link_map *needed_library(const char *soname)
{
    const struct link_map *module = exports_program();
    while (module && !same_text(table_of(module).soname, soname))
        module = module->l_next;
    return module;
}

void *exports_find_in_libdl(const char *name)
{
#if __GLIBC_PREREQ(2, 34)
    (void)name;
    return NULL;
#else
    /* This reference is what makes the shim need the library. */
    __attribute__((used)) static __typeof__(dlinfo) *const anchor = dlinfo;
    return exports_find(needed_library(LIBDL_SO), name);
#endif
}

const struct link_map *exports_libc(void)
{
    static const struct link_map *_Atomic known;
    const struct link_map *module = atomic_load_explicit(&known, memory_order_relaxed);
    if (module)
        return module;

    module = needed_library(LIBC_SO);
    atomic_store_explicit(&known, module, memory_order_relaxed);
    return module;
}

const struct link_map *exports_loader(void)
{
    return needed_library(LD_SO);
}

bool exports_is_permanent(const struct link_map *module)
{
    const struct link_map *permanent = exports_libc();
    while (permanent && permanent != module)
        permanent = permanent->l_prev;
    return permanent != NULL;
}

const struct link_map *exports_successor(const struct link_map *module)
{
    const struct link_map *libc = exports_libc();
    if (module == libc)
        return NULL;
    return exports_is_permanent(module) ? module->l_next : libc;
}

/* The protection that the loader gave to this offset, or PROT_NONE if it is outside the module. */
static int protection_at(const struct image *image, ElfW(Addr) offset)
{
    const Elf64_Phdr *segment = image->segments;
    for (size_t i = 0; i < image->segment_count; i++, segment++)
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz)
            return (segment->p_flags & PF_R ? PROT_READ : 0) |
                   (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                   (segment->p_flags & PF_X ? PROT_EXEC : 0);
    return PROT_NONE;
}

/* By libc's own mprotect(): a tracer that wraps it may be calling dlopen() to find the real one. */
static bool protect_page_of(const void *address, int protection)
{
    __typeof__(mprotect) *protect = exports_find(exports_libc(), "mprotect");
    size_t size = os_page_size();
    return protect && protect((void *)align_down((uintptr_t)address, size), size, protection) == 0;
}

/* False if there is no room. */
static bool keep_original(const elf_symbol *symbol)
{
    unsigned count = atomic_load_explicit(&original_count, memory_order_relaxed);
    if (original_value(symbol) != symbol->st_value)
        return true;
    if (count == COUNT_OF(originals))
        return false;
    originals[count].symbol = symbol;
    originals[count].value = symbol->st_value;
    atomic_store_explicit(&original_count, count + 1, memory_order_release);
    return true;
}

static void repoint_symbol(const struct link_map *module, elf_symbol *symbol, void *target)
{
    /* Expect a read-only entry for a plain function, which nobody else has pointed elsewhere. */
    struct image image = program_headers_find(module);
    ElfW(Addr) *value = &symbol->st_value;
    int protection = protection_at(&image, (uintptr_t)value - module->l_addr);
    if ((protection & (PROT_READ | PROT_WRITE)) != PROT_READ || SYMBOL_TYPE(symbol) != STT_FUNC ||
        !(protection_at(&image, original_value(symbol)) & PROT_EXEC))
        return;

    if (!keep_original(symbol) || !protect_page_of(value, protection | PROT_WRITE))
        return;
    /* The loader adds l_addr back, so the difference may wrap. */
    __atomic_store_n(value, (uintptr_t)target - module->l_addr, __ATOMIC_RELEASE);
    protect_page_of(value, protection);
}

void exports_repoint(const struct link_map *module, const char *name, void *target)
{
    struct symbol_table table = table_of(module);
    struct candidates range = definitions(&table, name);
    for (uint32_t i = range.first; i < range.end; i++)
        if (table.symbols[i].st_shndx != SHN_UNDEF && is_named(&table, &table.symbols[i], name))
            repoint_symbol(module, &table.symbols[i], target);
}
