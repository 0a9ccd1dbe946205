#include "site/symbols_index.h"

#include "base/os.h"
#include "site/symbols_spelling.h"

/* What lies past 4 GiB in its module goes unnamed. */
struct function {
    uint32_t start;
    uint32_t size;
    uint32_t name;
};

/* Bounds the work of a look-up where the linker folded many identical functions into one. */
#define MAX_ALIASES 256

static bool is_function(const Elf64_Sym *symbol)
{
    int type = ELF64_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_size != 0 && symbol->st_size <= UINT32_MAX && symbol->st_value <= UINT32_MAX;
}

/* Counts the functions, and stores as many as there is room for. */
static size_t collect(struct bytes symbols, struct function *functions, size_t room)
{
    size_t count = 0;

    for (Elf64_Sym symbol; bytes_read(&symbols, &symbol, sizeof symbol);) {
        if (!is_function(&symbol))
            continue;
        if (count < room)
            functions[count] = (struct function){(uint32_t)symbol.st_value,
                                                 (uint32_t)symbol.st_size, symbol.st_name};
        count++;
    }
    return count;
}

static void sift_down(struct function *heap, size_t count, size_t hole, struct function function)
{
    for (size_t child = 2 * hole + 1; child < count; child = 2 * hole + 1) {
        child += child + 1 < count && heap[child + 1].start > heap[child].start;
        if (heap[child].start <= function.start)
            break;
        heap[hole] = heap[child];
        hole = child;
    }
    heap[hole] = function;
}

/* A heapsort, because qsort() calls malloc. */
static void sort_by_start(struct function *functions, size_t count)
{
    for (size_t i = count / 2; i-- > 0;)
        sift_down(functions, count, i, functions[i]);
    while (count-- > 1) {
        struct function displaced = functions[count];
        functions[count] = functions[0];
        sift_down(functions, count, 0, displaced);
    }
}

struct symbols_index symbols_index_build(struct symbol_table table)
{
    size_t count = collect(table.symbols, NULL, 0);
    struct function *functions = count != 0 ? os_map(count * sizeof *functions) : NULL;
    if (functions == NULL)
        return (struct symbols_index){0};

    collect(table.symbols, functions, count);
    sort_by_start(functions, count);
    return (struct symbols_index){functions, count, table.names};
}

void symbols_index_free(struct symbols_index *index)
{
    if (index->functions != NULL)
        os_unmap(index->functions, index->count * sizeof *index->functions);
    *index = (struct symbols_index){0};
}

static size_t count_starting_by(const struct symbols_index *index, uintptr_t offset)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (index->functions[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* NULL unless function number `i` contains `offset` and has a name. */
static const char *name_at(const struct symbols_index *index, size_t i, uintptr_t offset)
{
    const struct function *function = &index->functions[i];
    if (offset - function->start >= function->size)
        return NULL;

    struct bytes names = index->names;
    bytes_take(&names, function->name);
    const char *name = bytes_string(&names);
    return name != NULL && name[0] != '\0' ? name : NULL;
}

/* People know `strdup` better than `__strdup`, and `fopen` better than `fopen64`. */
static bool is_better_known(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_");
    size_t other_underscores = strspn(other, "_");
    if (underscores != other_underscores)
        return underscores < other_underscores;
    return strlen(name) != strlen(other) ? strlen(name) < strlen(other) : strcmp(name, other) < 0;
}

bool symbols_index_visit(const struct symbols_index *index, uintptr_t offset, symbol_visitor *visit,
                         void *argument)
{
    size_t end = count_starting_by(index, offset);
    size_t first = end;
    const char *best = NULL;

    while (first > 0 && end - first < MAX_ALIASES &&
           index->functions[first - 1].start == index->functions[end - 1].start) {
        const char *name = name_at(index, --first, offset);
        if (name != NULL && (best == NULL || is_better_known(name, best)))
            best = name;
    }
    if (best != NULL && symbols_visit_spellings(best, visit, argument))
        return true;

    for (size_t i = first; i < end; i++) {
        const char *name = name_at(index, i, offset);
        if (name != NULL && name != best && symbols_visit_spellings(name, visit, argument))
            return true;
    }
    return false;
}
