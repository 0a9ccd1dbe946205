/* A program that defines only the four functions that glibc requires of a replacement. */
#include "cases.h"

#define HEADER 16

static _Alignas(HEADER) char pool[64 * MIB];
static size_t used;

static bool is_own(const void *block)
{
    return (uintptr_t)block - (uintptr_t)pool < sizeof pool;
}

VISIBLE void *malloc(size_t size)
{
    require(size < sizeof pool - used - 2 * (size_t)HEADER);
    size_t *header = (size_t *)(pool + used);
    *header = size;
    used += HEADER + (size + HEADER - 1) / HEADER * HEADER;
    return (char *)header + HEADER;
}

VISIBLE void free(void *block)
{
    require(!block || is_own(block));
}

VISIBLE void *calloc(size_t count, size_t each)
{
    return malloc(count * each);
}

VISIBLE void *realloc(void *block, size_t size)
{
    free(block);
    size_t old_size = block ? *(size_t *)((char *)block - HEADER) : 0;
    void *moved = malloc(size);
    return block ? memcpy(moved, block, old_size < size ? old_size : size) : moved;
}

static void use_libc(void)
{
    char *copy = strdup("text");
    require(is_own(copy));
    copy = reallocarray(copy, 100, 10);
    require(is_own(copy) && strcmp(copy, "text") == 0);
    churn(1, 200);
}

static void *use_libc_in_thread(void *unused)
{
    use_libc();
    return unused;
}

CASE(the_program_keeps_its_own_malloc, ALWAYS)
{
    use_libc();
    join(spawn(use_libc_in_thread, NULL));
    run_in_child(use_libc);
    require(dlclose(load_module("tls_plugin")) == 0);
    malloc_trim(0);
    require(mallinfo2().uordblks == 0);
}
