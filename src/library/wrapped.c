#include "wrapped.h"

#include <string.h>

#include "fault.h"
#include "raw.h"
#include "source.h"

#define SENTINEL UINT64_C(0x7E7E7E7E7E7E7E7E)
#define SENTINEL_FAULT "write past the end of a chunk"

/* It comes first, so the links of a freed raw chunk overwrite it and not the wrapped header. */
struct __attribute__((may_alias)) record {
    uint64_t size : 58;
    uint64_t alignment_log2 : 6;
};

/* For unaligned access without memcpy(), which AddressSanitizer would intercept. */
typedef uint64_t __attribute__((may_alias, aligned(1))) sentinel;

_Static_assert(WRAPPED_PREFIX == sizeof(struct record) + CHUNK_HEADER &&
                   (!IS_CHECKING || WRAPPED_SUFFIX == sizeof(sentinel)),
               "the overhead adds up");

static char *chunk_in(const mcxt_context *context, char *raw, size_t alignment)
{
    char *least = raw + wrapped_least_distance(context);
    return least + (-(uintptr_t)least & (alignment - 1));
}

/* A chunk that cannot be freed gets its type's ID, so that verified_word() can say so. */
static uint64_t word_for(const mcxt_context *context, size_t alignment, size_t distance)
{
    enum method_id method = context_can_free(context) ? METHOD_WRAPPED : context->method;
    return word_make(method, highest_bit(alignment), (uint32_t)distance);
}

/* No byte is 0 or equal to its neighbour, and the pattern varies from chunk to chunk. */
static void fill_with_junk(char *chunk, size_t size)
{
    size_t seed = (uintptr_t)chunk / CHUNK_GRANULE;
    for (size_t i = 0; i < size; i++)
        chunk[i] = (char)(1 + (seed + 37 * i) % 251);
    annotate_undefined(chunk, size);
}

void *wrapped_init(mcxt_context *context, char *raw, size_t size, size_t alignment)
{
    char *chunk = chunk_in(context, raw, alignment);
    if (chunk != raw)
        chunk_set_word(chunk, word_for(context, alignment, (size_t)(chunk - raw)));
    if (!IS_CHECKING)
        return chunk;
    *(struct record *)raw = (struct record){size, highest_bit(alignment)};
    *(sentinel *)(chunk + size) = SENTINEL;
    annotate_chunk_allocated(context, chunk, size);
    if (context->fills_with_junk)
        fill_with_junk(chunk, size);
    return chunk;
}

static MCXT_COLD _Noreturn void fault_cannot_free(const char *type, const void *chunk)
{
    char fault[96];
    snprintf(fault, sizeof fault, "a %s chunk cannot be freed, resized or queried", type);
    context_fault(fault, chunk);
}

static uint64_t verified_word(const void *chunk)
{
    if (!chunk || (uintptr_t)chunk % CHUNK_GRANULE != 0)
        context_fault("invalid pointer", chunk);
    uint64_t word = chunk_word(chunk);
    if (IS_CHECKING && methods_of(word) && !methods_of(word)->free)
        fault_cannot_free(methods_of(word)->name, chunk);
    if (word_method(word) == METHOD_WRAPPED && word & CHUNK_FREE)
        context_fault("chunk is already free", chunk);
    if (IS_CHECKING && word_method(word) != METHOD_WRAPPED)
        context_fault("invalid pointer", chunk);
    return word;
}

struct chunk_view wrapped_view(const void *chunk)
{
    uint64_t word = verified_word(chunk);
    struct chunk_view view = {.is_wrapped = word_method(word) == METHOD_WRAPPED};
    size_t distance = view.is_wrapped ? word_distance(word) : 0;
    view.raw = (char *)chunk - distance;
    const struct block *block = raw_verify(view.raw);
    view.context = block->context;
    view.alignment =
        view.is_wrapped ? (size_t)1 << word_value(word) % 32 : context_alignment(view.context);
    view.usable = raw_usable_size(block, chunk_word(view.raw)) - distance;
    if (IS_CHECKING) {
        size_t size = ((const struct record *)view.raw)->size;
        if (size + sizeof(sentinel) > view.usable)
            context_fault("a chunk header was overwritten", chunk);
        view.usable = size;
    }
    return view;
}

static void check_sentinel(const char *chunk, const struct chunk_view *view)
{
    if (*(const sentinel *)(chunk + view->usable) != SENTINEL)
        fault_warn(view->context, SENTINEL_FAULT, chunk);
}

bool wrapped_resize(void *chunk, const struct chunk_view *view, size_t size)
{
    if (!IS_CHECKING)
        return size <= view->usable;
    annotate_ignore_begin();
    uint64_t word = chunk_word(view->raw);
    size_t room = raw_usable_size(chunk_block(view->raw, word), word);
    bool fits = wrapped_raw_size(view->context, size, view->alignment) <= room;
    if (fits) {
        check_sentinel(chunk, view);
        annotate_chunk_resized(view->context, chunk, view->usable, size);
        ((struct record *)view->raw)->size = size;
        *(sentinel *)((char *)chunk + size) = SENTINEL;
        if (view->context->fills_with_junk && size > view->usable)
            fill_with_junk((char *)chunk + view->usable, size - view->usable);
    }
    annotate_ignore_end();
    return fits;
}

void wrapped_free(void *chunk, const struct chunk_view *view)
{
    if (IS_CHECKING) {
        check_sentinel(chunk, view);
        memset(chunk, CLOBBER_BYTE, view->usable);
        annotate_chunk_freed(view->context, chunk, view->usable);
    }
    if (view->is_wrapped)
        chunk_set_word(chunk, chunk_word(chunk) | CHUNK_FREE);
    raw_free(view->raw);
}

size_t wrapped_visit(struct walk *walk, char *raw)
{
    struct record record = *(const struct record *)raw;
    size_t alignment = (size_t)1 << record.alignment_log2;
    size_t size = wrapped_raw_size(walk->context, record.size, alignment);
    char *chunk = chunk_in(walk->context, raw, alignment);
    if (alignment < context_alignment(walk->context) || size > (size_t)(walk->block_end - raw) ||
        chunk_word(chunk) != word_for(walk->context, alignment, (size_t)(chunk - raw))) {
        walk->complain(walk, "a chunk header was overwritten", raw);
        return 0;
    }
    if (*(const sentinel *)(chunk + record.size) != SENTINEL)
        walk->complain(walk, SENTINEL_FAULT, chunk);
    return size;
}
