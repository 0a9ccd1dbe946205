/*
 * Seeded random calls on every type, against a model: a table of chunks, each filled with its
 * own byte.  They go through the method table, over a paged block source that wipes every hole,
 * as the kernel does with pages that are given back.
 */
#include <stdlib.h>
#include <string.h>

#include "../suite.h"
#include "aset.h"
#include "bump_packed.h"
#include "generation.h"
#include "slab_packed.h"

#define SLOTS 1000
#define STEPS 40000
#define SEEDS 4

/* Check's own assertions make a system call even when they hold. */
#define REQUIRE(condition) ((condition) ? (void)0 : ck_abort_msg("%s", #condition))

static const enum method_id methods[] = {METHOD_ASET, METHOD_GENERATION, METHOD_SLAB, METHOD_BUMP};
#define TYPES 4

static struct slot {
    unsigned char *chunk;
    size_t size;
    unsigned char byte;
    struct block *block;
} slots[SLOTS];

static unsigned seed;
static enum method_id method;
static size_t slab_size;

static size_t random_below(size_t limit)
{
    return (size_t)rand_r(&seed) % limit;
}

static void begin(int run)
{
    static const size_t slab_sizes[SEEDS] = {16, 112, 1000, 5000};
    memset(slots, 0, sizeof slots);
    seed = (unsigned)run;
    method = methods[run % TYPES];
    slab_size = slab_sizes[run / TYPES];
}

static size_t random_size(unsigned max_log2)
{
    return random_below(method == METHOD_SLAB ? slab_size + 1
                                              : (size_t)2 << random_below(max_log2));
}

/* The heap grows and shrinks by turns, so that blocks fill, drain and are released. */
static bool should_allocate(int step)
{
    return random_below(10) < (step / (5 * SLOTS) % 2 ? 1 : 9);
}

static void claim(struct slot *slot, void *chunk, size_t size)
{
    REQUIRE(chunk && (uintptr_t)chunk % CHUNK_ALIGNMENT == 0);
    slot->byte = (unsigned char)(1 + random_below(255));
    slot->chunk = memset(chunk, slot->byte, size);
    slot->size = size;
}

static void verify(const struct slot *slot, size_t size)
{
    REQUIRE(size == 0 ||
            (*slot->chunk == slot->byte && memcmp(slot->chunk, slot->chunk + 1, size - 1) == 0));
}

void context_fault(const char *fault, const void *address)
{
    ck_abort_msg("%s: %p", fault, address);
    abort();
}

/* What the source keeps before each struct block: apart from the data, if that is packed. */
struct descriptor {
    uint64_t word;
    char *packed_data;
};

static size_t source_bytes, wiped_bytes;

static struct descriptor *descriptor_of(const struct block *block)
{
    return (struct descriptor *)block - 1;
}

/* Page-aligned, and not zero, which no type may rely on. */
static char *dirty_pages(size_t size)
{
    char *pages = aligned_alloc(BLOCK_UNIT, align_up(size, BLOCK_UNIT));
    REQUIRE(pages);
    return memset(pages, 0xa5, size);
}

void *source_acquire_packed(struct mcxt_context *context, size_t size, size_t state_size,
                            uint64_t word)
{
    (void)context;
    struct block *block = (struct block *)(dirty_pages(BLOCK_UNIT + state_size) + BLOCK_UNIT);
    *descriptor_of(block) = (struct descriptor){word, word ? dirty_pages(size) : NULL};
    source_bytes += size;
    return block;
}

void *source_acquire(struct mcxt_context *context, size_t size)
{
    return source_acquire_packed(context, size, size, 0);
}

void source_release(struct block *block, size_t size)
{
    source_bytes -= size;
    free(descriptor_of(block)->packed_data);
    free((char *)block - BLOCK_UNIT);
}

char *source_packed_data(const struct block *block)
{
    return descriptor_of(block)->word ? descriptor_of(block)->packed_data : (char *)block;
}

static uint64_t word_of(const struct slot *slot)
{
    uint64_t shared = descriptor_of(slot->block)->word;
    return shared ? shared : chunk_word(slot->chunk);
}

static uint32_t offset_of(const struct slot *slot)
{
    return (uint32_t)((char *)slot->chunk - source_packed_data(slot->block));
}

static struct chunk_info inspect(const struct slot *slot)
{
    REQUIRE(word_method(word_of(slot)) == method);
    return context_method_table[method]->inspect(slot->block, word_of(slot), offset_of(slot));
}

static void switch_block(struct mcxt_context *context, struct block *block)
{
    struct block *retired = context_switch_block(context, block);
    if (retired && block_live(retired) == 0)
        block_release(retired);
}

static void allocate_packed(struct mcxt_context *context, struct slot *slot)
{
    const struct context_methods *type = context_methods(context);
    size_t size = random_size(14), alignment = CHUNK_ALIGNMENT;
    if (method != METHOD_SLAB && random_below(8) == 0)
        alignment <<= random_below(9);
    slot->chunk = type->alloc_current(context, size, alignment);
    if (!slot->chunk) {
        struct block *block = type->find_block(context, size, alignment);
        switch_block(context, block ? block : type->new_block(context, size, alignment));
        slot->chunk = type->alloc_current(context, size, alignment);
    }
    REQUIRE(slot->chunk && (uintptr_t)slot->chunk % alignment == 0);
    slot->block = context->current;
    struct chunk_info info = inspect(slot);
    REQUIRE(info.state == CHUNK_IS_LIVE && info.usable >= size);
    claim(slot, slot->chunk, info.usable);
}

static void free_packed(struct slot *slot)
{
    struct block *block = slot->block;
    struct chunk_info info = inspect(slot);
    REQUIRE(info.state == CHUNK_IS_LIVE && info.usable == slot->size);
    verify(slot, slot->size);
    uint64_t word = word_of(slot);
    bool refile = context_method_table[method]->vacate(block, word, offset_of(slot));
    REQUIRE(!(word & CHUNK_PACKED) || inspect(slot).state == CHUNK_IS_FREE);
    if (block_live(block) == 0 && !block_is_current(block))
        block_release(block);
    else if (refile)
        block_file(block);
    *slot = (struct slot){0};
}

static void wipe_hole(uint32_t start, uint32_t end, void *argument)
{
    const struct block *block = argument;
    REQUIRE(start <= end && end <= block->size);
    memset(source_packed_data(block) + start, 0, end - start);
    wiped_bytes += end - start;
}

static void wipe_holes(struct block *block, void *unused)
{
    (void)unused;
    REQUIRE(context_method_table[method]->count_live(block) == block_live(block));
    context_method_table[method]->visit_holes(block, wipe_hole, block);
}

START_TEST(packed_blocks_with_holes_wiped)
{
    static union {
        struct aset aset;
        struct generation generation;
        struct packed_slab slab;
        struct packed_bump bump;
    } any;
    struct mcxt_context *context = memset(&any, 0, sizeof any);
    begin(_i);
    context_init(context, method, BLOCK_UNIT, 64 * KIB);
    if (method == METHOD_SLAB)
        context->chunk_limit = (uint32_t)align_up(slab_size, CHUNK_ALIGNMENT);

    for (int step = 0; step < STEPS; step++) {
        struct slot *slot = &slots[random_below(SLOTS)];
        if (slot->chunk)
            free_packed(slot);
        if (should_allocate(step))
            allocate_packed(context, slot);
        if (random_below(200) == 0)
            context_visit_blocks(context, wipe_holes, NULL);
        REQUIRE(context->held_bytes == source_bytes);
    }
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++)
        if (slot->chunk)
            free_packed(slot);
    switch_block(context, NULL);
    ck_assert_uint_eq(source_bytes, 0);

    /* So many of the smallest chunks fit in a page that it is never empty. */
    ck_assert(wiped_bytes > 0 || (method == METHOD_SLAB && slab_size == CHUNK_ALIGNMENT));
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("model");
    tcase_add_loop_test(tests, packed_blocks_with_holes_wiped, 0, TYPES * SEEDS);
    return run_case("paged", tests);
}
