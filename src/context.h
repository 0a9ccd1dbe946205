/*
 * What all context types share: the context, the block, and the method table.
 *
 * A context allocates from one block, its current one.  Its other blocks wait on lists,
 * by how much room they have.  Everything that says which parts of a block are free is
 * kept per block, so a free touches no list unless the block's room has changed by much.
 *
 * Contexts have no locks.  Whoever shares one between threads must lock it, for every method but
 * `inspect`.
 */
#ifndef MCXT_CONTEXT_H
#define MCXT_CONTEXT_H

#include "assertion.h"
#include "chunk.h"

/* Packed blocks, and the pages that a source may take back from a block, come in these. */
#define BLOCK_UNIT ((uint32_t)4096)

struct block {
    union {
        uint32_t live;  /* handed out and not yet freed: chunks in a plain slab, otherwise bytes */
        uint32_t holes; /* in its place in a plain aset: see aset.c */
    };
    uint32_t size; /* 0 in a dedicated block, whose size may not fit */
    struct mcxt_context *context;
    struct block *next;
    struct block **link; /* what points to this block; NULL while it is on no list */
};

/* Each type's struct starts with this, followed at once by its lists. */
struct mcxt_context {
    uint8_t method;
    uint8_t alignment_mask;
    uint8_t min_block_log2 : 5;
    bool has_extras : 1; /* this and the next two: see context_plain.h */
    bool is_limited : 1;
    bool fills_with_junk : 1;
    uint8_t max_block_log2;
    uint32_t chunk_limit; /* the largest request that a plain context's blocks serve */
    struct block *current;
    size_t held_bytes;
#ifndef MCXT_PAGED
    const char *name;
    const char *identifier;
    struct mcxt_callback *callbacks;
    struct mcxt_context *parent;
    struct mcxt_context *first_child;
    struct mcxt_context *next_sibling;
    struct mcxt_context **link; /* what points to this context; NULL in a root */
#endif
};

/* Whatever links the contexts defines the block source, and context_fault(). */

/* `size` bytes, aligned as malloc's are, that will start with a struct block. */
void *source_acquire(struct mcxt_context *context, size_t size);
void source_release(struct block *block, size_t size);

/*
 * Only a paged source has these two.  It keeps `word` and `state_size` bytes, which it returns,
 * apart from the block's `size` bytes of data.
 */
void *source_acquire_packed(struct mcxt_context *context, size_t size, size_t state_size,
                            uint64_t word);
char *source_packed_data(const struct block *block);

/* List 0 of every type holds the blocks that have no room worth looking at. */
#define LIST_FULL 0

/* A plain context that can free has one more list, its last, of empty blocks kept for reuse. */
#define EMPTY_LISTS (SOURCE_IS_PAGED ? 0 : 1)

enum chunk_state {
    CHUNK_IS_LIVE,
    CHUNK_IS_FREE,
    CHUNK_IS_INVALID
};

struct chunk_info {
    enum chunk_state state;
    uint32_t usable; /* only if it is live */
};

/* Offsets count from the start of the block's data. */
typedef void hole_visitor(uint32_t start, uint32_t end, void *argument);

/* What a walk through plain blocks has found so far. */
struct walk {
    const struct mcxt_context *context;
    const char *block_end;
    size_t live_chunks; /* without headers or a visitor, a block in use counts as one */
    size_t free_chunks;
    size_t free_bytes;
    size_t cached_chunks;
    /* May be NULL.  Returns the size that was asked for, which a bump block does not know. */
    size_t (*visit)(struct walk *walk, char *chunk);
    void (*complain)(struct walk *walk, const char *fault, const void *address);
};

struct batch;

/* A chunk is given as its block, its header word and its offset in the block's data. */
struct context_methods {
    unsigned list_count;

    /* Block-local. */

    /* From the current block, or NULL.  `alignment` is a power of two up to BLOCK_UNIT. */
    void *(*alloc_current)(struct mcxt_context *context, size_t size, size_t alignment);

    /* Context-wide. */

    /* A listed block, or a new unlisted one, from which alloc_current() will succeed; or NULL. */
    struct block *(*find_block)(struct mcxt_context *context, size_t size, size_t alignment);
    struct block *(*new_block)(struct mcxt_context *context, size_t size, size_t alignment);
    /* Points the context's cursor at context->current, which may be NULL. */
    void (*open_current)(struct mcxt_context *context);
    /* The list that a block belongs on as it is now. */
    unsigned (*choose_list)(struct block *block);

#ifdef MCXT_PAGED
    /* For a paged source. */

    uint8_t header_size;    /* before each chunk */
    uint8_t least_chunk;    /* the smallest that there is, header included */
    bool keeps_birth_order; /* so a freed chunk is not to be handed out again ahead of its turn */

    /* Adds what it can from the current block, which there must be. */
    void (*fill_batch)(struct mcxt_context *context, struct batch *batch);
    /* As find_block, but only one that is at least half free. */
    struct block *(*find_sparse_block)(struct mcxt_context *context, size_t size, size_t alignment);
    /* Only reads, and is safe on any offset in the block. */
    struct chunk_info (*inspect)(const struct block *block, uint64_t word, uint32_t offset);
    /* Frees a live chunk.  True if the block now belongs on another list. */
    bool (*vacate)(struct block *block, uint64_t word, uint32_t offset);
    /* Makes room for `size` bytes in place, and frees any surplus.  NULL if the type cannot. */
    bool (*resize)(struct block *block, uint32_t offset, size_t size);
    /* Reports ranges whose contents the context will not read again unless it hands them out. */
    void (*visit_holes)(struct block *block, hole_visitor *visit, void *argument);
    /* What `live` should be, from the chunks themselves.  Aborts if they are damaged. */
    size_t (*count_live)(const struct block *block);
#else
    /* For a plain source.  A method that is called optional may be NULL. */

    const char *name;
    uint32_t context_size;      /* of the type's struct */
    uint32_t block_header_size; /* of struct block, or less: see context_blocks_have_link() */
    uint32_t max_chunk_size;    /* a larger request gets a dedicated block */
    bool has_keeper;            /* the first block is allocated with the context */
    /* The creator gives a size for all chunks.  Larger requests are invalid, and no chunk moves. */
    bool has_fixed_size;

    /* Optional.  Sets up the type's struct, which a creation or a reset has just zeroed. */
    void (*init)(struct mcxt_context *context);
    /* NULL if out of memory.  `size` is within `chunk_limit`.  blocks_alloc() suits most types. */
    void *(*alloc)(struct mcxt_context *context, size_t size);
    /*
     * Frees a live chunk, and passes a block that this empties to blocks_cache_empty() unless it
     * is the current one.  NULL in a type whose chunks have no header and last until a reset.
     * Such a type has no list of empty blocks.
     */
    void (*free)(struct block *block, void *chunk, uint64_t word);
    /* Whether no chunk of the block is live.  Needed only with free(). */
    bool (*is_empty)(const struct block *block);
    /* Optional.  Resizes in place, or returns false.  By default a chunk stays if it has room. */
    bool (*resize)(struct block *block, uint64_t word, size_t size);
    /* Optional.  A chunk's size with its header, which by default is the value in its word. */
    size_t (*chunk_space)(const struct block *block);
    /* Optional.  Returns the freed chunks that the context has cached to their blocks. */
    void (*flush)(struct mcxt_context *context);

    /* Lays out a block afresh, with nothing live. */
    void (*format)(struct block *block);
    /* Counts and checks a block's chunks.  It only reads, and must survive a corrupt block. */
    void (*walk)(const struct block *block, struct walk *walk);
    /* Optional.  Checks the context's own state, after a walk of all its blocks. */
    void (*check)(const struct mcxt_context *context, struct walk *walk);
#endif
};

/* NULL where an ID names no type. */
extern const struct context_methods *const context_method_table[METHOD_LIMIT];

MCXT_FAST const struct context_methods *context_methods(const struct mcxt_context *context)
{
    return context_method_table[context->method];
}

MCXT_FAST struct block **context_lists(struct mcxt_context *context)
{
    return (struct block **)(context + 1);
}

MCXT_FAST size_t context_alignment(const struct mcxt_context *context)
{
    return SOURCE_IS_PAGED ? CHUNK_ALIGNMENT : context->alignment_mask + (size_t)1;
}

/* Up, to the context's alignment. */
MCXT_FAST uint32_t context_round(const struct mcxt_context *context, size_t size)
{
    return ((uint32_t)(size - 1) | (uint32_t)(context_alignment(context) - 1)) + 1;
}

/* A plain type whose blocks stay on one list until a reset may put chunks where `link` would be. */
MCXT_FAST bool context_blocks_have_link(const struct mcxt_context *context)
{
#ifdef MCXT_PAGED
    (void)context;
    return true;
#else
    return context_methods(context)->block_header_size == sizeof(struct block);
#endif
}

MCXT_FAST bool block_is_current(const struct block *block)
{
    return block->context->current == block;
}

MCXT_FAST uint32_t block_live(const struct block *block)
{
    return SHARED_LOAD(block->live);
}

/* A report may read the count without the context's lock. */
MCXT_FAST void block_set_live(struct block *block, uint32_t live)
{
    SHARED_STORE(block->live, live);
}

/* For the types whose chunks have a header that holds their size. */
MCXT_FAST struct chunk_info chunk_inspect_within(size_t block_size, uint64_t word, uint32_t offset)
{
    uint32_t size = word_value(word);
    if (unlikely(word_distance(word) != offset || size < CHUNK_MIN ||
                 offset - CHUNK_HEADER + size > block_size))
        return (struct chunk_info){.state = CHUNK_IS_INVALID};
    if (unlikely(word & CHUNK_FREE))
        return (struct chunk_info){.state = CHUNK_IS_FREE};
    return (struct chunk_info){CHUNK_IS_LIVE, size - CHUNK_HEADER};
}

MCXT_FAST struct chunk_info chunk_inspect_header(const struct block *block, uint64_t word,
                                                 uint32_t offset)
{
    return chunk_inspect_within(block->size, word, offset);
}

/* `context` is zeroed memory of its type's size.  Block sizes are rounded down to powers of 2. */
void context_init(struct mcxt_context *context, enum method_id method, size_t min_block,
                  size_t max_block);

/* How large the next block should be, given that it must have `needed` bytes. */
size_t context_next_block_size(const struct mcxt_context *context, size_t needed);

static inline void walk_visit(struct walk *walk, const void *chunk)
{
    walk->live_chunks++;
    if (walk->visit)
        walk->visit(walk, (char *)chunk);
}

static inline void walk_count_free(struct walk *walk, size_t bytes)
{
    walk->free_chunks++;
    walk->free_bytes += bytes;
}

/* Both return an unlisted block with nothing live, or NULL. */
struct block *block_acquire(struct mcxt_context *context, size_t size);
struct block *block_acquire_packed(struct mcxt_context *context, size_t size, size_t state_size,
                                   uint64_t word);

/*
 * The same, of the next size.  A plain block has room for `needed` that many times, as far as
 * allowed, since its tail may be lost; but if it is refused, it is halved until it just has room.
 */
struct block *block_acquire_next(struct mcxt_context *context, size_t needed, unsigned times);

/* For any block but the current one. */
void block_release(struct block *block);
void block_move(struct block *block, struct mcxt_context *to);
void block_file(struct block *block);
void block_file_on(struct block *block, unsigned list);
void block_unfile(struct block *block);

/* `block` may be NULL.  The one it replaces is filed, even if empty, and returned. */
struct block *context_switch_block(struct mcxt_context *context, struct block *block);

/* find_block and choose_list, for the types that never go back to a block. */
struct block *context_never_reuse(struct mcxt_context *context, size_t size, size_t alignment);
unsigned block_always_full(struct block *block);

#ifdef MCXT_PAGED
/* find_sparse_block, for the types whose lists do not say how free a block is. */
struct block *context_find_half_free_block(struct mcxt_context *context, size_t size,
                                           size_t alignment);

/* Moves every listed block to LIST_FULL, and writes to only a few of them. */
void context_close_blocks(struct mcxt_context *context);
#endif

/* The current block comes first.  A block that the visitor refiles may come twice. */
void context_visit_blocks(struct mcxt_context *context, void (*visit)(struct block *, void *),
                          void *argument);

#endif
