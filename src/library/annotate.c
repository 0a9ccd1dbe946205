#include "annotate.h"

#ifdef MCXT_CHECKING

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#define VALGRIND(request) VALGRIND_##request
#else
#define VALGRIND(request) (void)0
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

/* Weak, so that one library serves programs with the sanitizer and without. */
#define FROM_SANITIZER __attribute__((weak, visibility("default")))
FROM_SANITIZER void __asan_poison_memory_region(const volatile void *start, size_t size);
FROM_SANITIZER void __asan_unpoison_memory_region(const volatile void *start, size_t size);

/*
 * To Valgrind a context is two memory pools: one of chunks, and one of block headers, which this
 * address names.  Its leak checker does not scan a block that contains a pool's chunk, so without
 * the second pool it would miss the links from block to block.
 */
#define HEADERS_OF(context) ((const char *)(context) + 1)

static void poison(void *start, size_t size)
{
    if (__asan_poison_memory_region)
        __asan_poison_memory_region(start, size);
}

static void unpoison(void *start, size_t size)
{
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(start, size);
}

void annotate_ignore_begin(void)
{
    VALGRIND(DISABLE_ERROR_REPORTING);
}

void annotate_ignore_end(void)
{
    VALGRIND(ENABLE_ERROR_REPORTING);
}

void annotate_context_created(const void *context)
{
    VALGRIND(CREATE_MEMPOOL(context, 0, 0));
    VALGRIND(CREATE_MEMPOOL(HEADERS_OF(context), 0, 0));
}

void annotate_context_reset(const void *context)
{
    VALGRIND(MEMPOOL_TRIM(context, context, 0));
}

void annotate_context_deleted(const void *context)
{
    VALGRIND(DESTROY_MEMPOOL(context));
    VALGRIND(DESTROY_MEMPOOL(HEADERS_OF(context)));
}

void annotate_block_acquired(const void *context, void *block, size_t header, size_t size)
{
    VALGRIND(MEMPOOL_ALLOC(HEADERS_OF(context), block, header));
    annotate_no_access((char *)block + header, size - header);
}

void annotate_block_released(const void *context, void *block, size_t size)
{
    VALGRIND(MEMPOOL_FREE(HEADERS_OF(context), block));
    annotate_undefined(block, size);
}

void annotate_chunk_allocated(const void *context, void *chunk, size_t size)
{
    VALGRIND(MEMPOOL_ALLOC(context, chunk, size));
    unpoison(chunk, size);
}

void annotate_chunk_resized(const void *context, void *chunk, size_t old_size, size_t size)
{
    VALGRIND(MEMPOOL_CHANGE(context, chunk, chunk, size));
    if (size > old_size)
        annotate_undefined((char *)chunk + old_size, size - old_size);
    else
        annotate_no_access((char *)chunk + size, old_size - size);
}

void annotate_chunk_freed(const void *context, void *chunk, size_t size)
{
    VALGRIND(MEMPOOL_FREE(context, chunk));
    poison(chunk, size);
}

void annotate_undefined(void *start, size_t size)
{
    VALGRIND(MAKE_MEM_UNDEFINED(start, size));
    unpoison(start, size);
}

void annotate_no_access(void *start, size_t size)
{
    VALGRIND(MAKE_MEM_NOACCESS(start, size));
    poison(start, size);
}

#endif
