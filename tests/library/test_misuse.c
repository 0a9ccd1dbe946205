/* Mistakes that the library names, and the marks that a checking build leaves in memory. */
#include "runner.h"

#define OVERRUN "write past the end of a chunk"
#define WIPED 0x7F

static void resize(void *chunk)
{
    mcxt_realloc(chunk, 20);
}

static void resize_zeroed(void *chunk)
{
    mcxt_realloc_zeroed(chunk, 0, 20, 0);
}

static void resize_array(void *chunk)
{
    mcxt_realloc_array(chunk, 2, 10, 0);
}

static void ask_context(void *chunk)
{
    mcxt_context_of(chunk);
}

static void ask_size(void *chunk)
{
    mcxt_usable_size(chunk);
}

static void ask_space(void *chunk)
{
    mcxt_chunk_space(chunk);
}

static void expect_every_call_to_abort(void *chunk, const char *message)
{
    static void (*const calls[])(void *) = {mcxt_free,   resize,   resize_zeroed, resize_array,
                                            ask_context, ask_size, ask_space};
    for (size_t i = chunk ? 0 : 1; i < COUNT_OF(calls); i++)
        expect_abort(calls[i], chunk, message);
}

TEST_EACH(a_freed_chunk_is_refused, FREEING_VARIANTS)
{
    capture_stderr();
    for (size_t size = 0; size <= 2000; size += 1000) {
        for (int neighbours = 0; neighbours < 2; neighbours++) {
            mcxt_context *context = create_for_size(variant, size, DEFAULTS);
            void *chunk = alloc_filled(context, size, 0);
            EXPECT(!neighbours || mcxt_alloc(context, size));
            mcxt_free(chunk);
            expect_every_call_to_abort(chunk, "chunk is already free");
        }
    }
}

TEST_EACH(a_freed_aligned_chunk_is_refused, FREEING_VARIANTS)
{
    capture_stderr();
    mcxt_context *context = create(variant, NULL);
    for (int i = 0; i < 8; i++) {
        void *chunk = mcxt_alloc_aligned(context, 40, 64, 0);
        alloc_filled(context, 1, 0);
        mcxt_free(chunk);
        expect_abort(mcxt_free, chunk, "chunk is already free");
        alloc_filled(context, 90, 0);
    }
}

TEST(a_pointer_from_elsewhere_is_refused)
{
    static const int fillings[] = {0x00, WIPED, 0xFF};
    _Alignas(16) char memory[128];
    capture_stderr();
    expect_every_call_to_abort(NULL, "invalid pointer");
    for (size_t i = 0; i < COUNT_OF(fillings); i++) {
        memset(memory, fillings[i], sizeof(memory));
        expect_every_call_to_abort(memory + 64, "invalid pointer");
    }
    void *from_malloc = calloc(1, 100);
    expect_every_call_to_abort(from_malloc, "invalid pointer");
    free(from_malloc);
}

TEST_EACH(a_pointer_into_a_chunk_is_refused, FREEING_VARIANTS)
{
    capture_stderr();
    char *chunk = alloc_filled(create(variant, NULL), 100, 0);
    expect_every_call_to_abort(chunk + 48, "invalid pointer");
}

CHECKING_TEST_EACH(a_bump_chunk_is_refused, 2)
{
    const char *message = "a bump chunk cannot be freed, resized or queried";
    mcxt_context *context = create_with(variant_of(BUMP, variant), NULL, SMALL);
    capture_stderr();
    expect_every_call_to_abort(alloc_filled(context, 10, 0), message);
    expect_every_call_to_abort(alloc_filled(context, 100000, 0), message);
    expect_every_call_to_abort(mcxt_alloc_aligned(context, 10, 256, 0), message);
}

static void adopt_the_root(void *context)
{
    mcxt_context *root = context;
    while (mcxt_parent(root))
        root = mcxt_parent(root);
    mcxt_set_parent(root, context);
}

TEST(a_cycle_is_refused)
{
    mcxt_context *context = NULL;
    capture_stderr();
    for (int depth = 0; depth < ALL_VARIANTS; depth++) {
        context = create(depth, context);
        expect_abort(adopt_the_root, context, "a context cannot be its own ancestor");
    }
}

static size_t reported_faults(const mcxt_context *context, const char *message)
{
    size_t faults = mcxt_check(context);
    EXPECT(take_messages(message) == faults);
    return faults;
}

static void flip(char *memory, size_t size)
{
    for (size_t i = 0; i < size; i++)
        memory[i] = (char)~memory[i];
}

TEST_EACH(check_finds_a_damaged_chunk_header,
          mcxt_is_checking_build() ? ALL_VARIANTS : FREEING_VARIANTS)
{
    capture_stderr();
    for (size_t size = 40; size <= 40000; size *= 1000) {
        mcxt_context *root = create(0, NULL), *context = create_for_size(variant, size, SMALL);
        mcxt_set_parent(context, create(0, root));
        for (int i = 0; i < 50; i++) {
            char *chunk = alloc_filled(context, size, 0);
            flip(chunk - 8, 8);
            EXPECT(reported_faults(root, "") > 0);
            flip(chunk - 8, 8);
            EXPECT(reported_faults(root, "") == 0);
        }
    }
}

TEST_EACH(check_finds_a_damaged_block_header, ALL_VARIANTS)
{
    struct ledger ledger;
    mcxt_context *context = create_with(variant, NULL, with_ledger(&ledger, DEFAULTS));
    while (ledger.blocks < 3)
        populate(context, 1);
    capture_stderr();
    memset(ledger.last_block, 0, 16);
    EXPECT(reported_faults(context, "") > 0);
}

CHECKING_TEST_EACH(every_chunk_has_a_sentinel, ALL_VARIANTS)
{
    capture_stderr();
    for (size_t size = 0; size <= 2 * MIB; size = size < 4096 ? size + 1 : 2 * size) {
        for (size_t alignment = 8; alignment <= 64; alignment *= 2) {
            size_t own = alignment_of(variant), padding = alignment > own ? alignment - own : 0;
            mcxt_context *context =
                create_for_size(variant, size + padding, size % 3 ? DEFAULTS : SMALL);
            char *chunk = mcxt_alloc_aligned(context, size, alignment, MCXT_ZERO);
            alloc_filled(context, size, 0);
            flip(chunk + size, 1);
            if (reported_faults(context, OVERRUN) != 1)
                ck_abort_msg("no one warning for %zu bytes aligned to %zu", size, alignment);
            flip(chunk + size, 1);
            mcxt_delete(context);
            EXPECT(take_messages("") == 0);
        }
    }
}

/* Each takes the context or the chunk. */
enum discovery {
    BY_RESET,
    BY_DELETE,
    BY_FREE,
    BY_REALLOC,
    DISCOVERIES
};

static void expect_a_warning(int variant, enum discovery discovery, size_t size, size_t alignment)
{
    mcxt_context *context = create_for_size(variant, 100000, SMALL);
    char *chunk = mcxt_alloc_aligned(context, size, alignment, 0);
    memset(chunk, 'o', size + 1);
    if (discovery == BY_RESET)
        mcxt_reset(context);
    else if (discovery == BY_DELETE)
        mcxt_delete(context);
    else if (discovery == BY_FREE)
        mcxt_free(chunk);
    else
        EXPECT(is_filled(mcxt_realloc(chunk, 2 * size), size, 'o'));
    if (take_messages(OVERRUN) != 1)
        ck_abort_msg("no one warning: way %d, %zu bytes aligned to %zu", discovery, size,
                     alignment);
    EXPECT(discovery == BY_DELETE || reported_faults(context, "") == 0);
}

CHECKING_TEST_EACH(an_overrun_gets_one_warning_and_the_program_goes_on, ALL_VARIANTS)
{
    capture_stderr();
    for (int way = 0; way < (type_of(variant) == BUMP ? BY_FREE : DISCOVERIES); way++) {
        for (size_t size = 1; size <= 32768; size *= 32) {
            expect_a_warning(variant, way, size, 8);
            expect_a_warning(variant, way, size, 128);
        }
    }
}

CHECKING_TEST_EACH(realloc_moves_the_sentinel, FREEING_VARIANTS)
{
    uint64_t random = 1;
    mcxt_context *context = create_for_size(variant, 5000, SMALL);
    capture_stderr();
    for (size_t alignment = 8; alignment <= 64; alignment *= 8) {
        char *chunk = mcxt_alloc_aligned(context, 1, alignment, 0);
        for (int step = 0; step < 500; step++) {
            size_t size = random_below(&random, step % 8 ? 64 : 4000);
            chunk = memset(mcxt_realloc(chunk, size), 0, size);
            flip(chunk + size, 1);
            EXPECT(reported_faults(context, OVERRUN) == 1);
            flip(chunk + size, 1);
        }
    }
}

/* Keeps what it is given back, so that a test may look at it. */
static void keep_block(void *ledger, void *block, size_t size)
{
    EXPECT(ledger && block && size);
}

CHECKING_TEST_EACH(released_memory_is_wiped, ALL_VARIANTS)
{
    struct ledger ledger;
    mcxt_options options = with_ledger(&ledger, SMALL);
    ledger.source.release = keep_block;
    for (size_t size = 1; size < 40000; size += 1 + size / 4) {
        mcxt_context *context = create_for_size(variant, size + 64, options);
        if (type_of(variant) != BUMP) {
            char *plain = alloc_filled(context, size, 0);
            char *aligned = mcxt_alloc_aligned(context, size, 64, MCXT_ZERO);
            mcxt_free(plain);
            EXPECT(is_filled(plain, size, WIPED));
            mcxt_free(aligned);
            EXPECT(is_filled(aligned, size, WIPED));
            mcxt_reset(context);
        }
        char *chunk = alloc_filled(context, size, 0);
        mcxt_reset(context);
        EXPECT(is_filled(chunk, size, WIPED));
        chunk = alloc_filled(context, size, 0);
        mcxt_delete(context);
        EXPECT(is_filled(chunk, size, WIPED));
    }
}

static bool is_scrambled(const unsigned char *chunk, size_t size)
{
    size_t changes = 0;
    for (size_t i = 1; i < size; i++)
        changes += chunk[i] != chunk[i - 1];
    return changes > size / 2;
}

TEST_EACH(junk_is_for_a_checking_build_that_was_asked, ALL_VARIANTS)
{
    for (size_t asked = 0; asked < 2; asked++) {
        struct ledger ledger;
        mcxt_options options = with_ledger(&ledger, SMALL);
        options.fill_with_junk = asked;
        bool expected = asked && mcxt_is_checking_build();
        mcxt_context *context = create_for_size(variant, 30000, options);
        for (size_t size = 200; size <= 20000; size *= 10) {
            EXPECT(is_scrambled(mcxt_alloc(context, size), size) == expected);
            EXPECT(is_scrambled(mcxt_alloc_aligned(context, size, 64, 0), size) == expected);
        }
        if (type_of(variant) != BUMP) {
            unsigned char *grown = mcxt_realloc(alloc_filled(context, 10, 'k'), 300);
            EXPECT(is_filled(grown, 10, 'k') && is_scrambled(grown + 10, 290) == expected);
        }
    }
}
