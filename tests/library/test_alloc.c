/* Getting chunks: sizes, flags, arrays, alignment and strings. */
#include <sys/mman.h>
#include <unistd.h>

#include "runner.h"

TEST_EACH(chunks_are_aligned_and_do_not_overlap, ALL_VARIANTS)
{
    static char *chunks[2000];
    mcxt_context *context = create_for_size(variant, COUNT_OF(chunks), DEFAULTS);
    for (size_t size = 0; size < COUNT_OF(chunks); size++)
        chunks[size] = alloc_filled(context, size, (int)size);
    for (size_t size = 0; size < COUNT_OF(chunks); size++) {
        EXPECT(is_aligned(chunks[size], alignment_of(variant)));
        EXPECT(is_filled(chunks[size], size, (int)size));
    }
    EXPECT(mcxt_check(context) == 0);
}

TEST_EACH(the_default_alignment_is_that_of_malloc, TYPES)
{
    mcxt_options defaults = MCXT_DEFAULT_OPTIONS, small = MCXT_SMALL_OPTIONS;
    const mcxt_options *choices[3] = {NULL, &defaults, &small};
    mcxt_context *parent = create(variant_of(variant, 1), NULL);
    for (size_t i = 0; i < 3; i++) {
        mcxt_context *context = create_type(variant, parent, "test", 40, choices[i]);
        for (size_t size = 0; size < 400; size++)
            EXPECT(is_aligned(mcxt_alloc(context, size % 41), 16));
    }
}

TEST_EACH(an_alignment_of_8_saves_space, TYPES)
{
    bool some_are_odd = false;
    for (size_t size = 24; size <= 32; size += 8) {
        mcxt_context *context = create_for_size(variant_of(variant, 1), size, DEFAULTS);
        for (int i = 0; i < 4; i++)
            some_are_odd |= !is_aligned(alloc_filled(context, size, 0), 16);
    }
    EXPECT(some_are_odd);
}

TEST_EACH(size_0_gives_distinct_chunks, ALL_VARIANTS)
{
    void *chunks[1500];
    mcxt_context *context = create_for_size(variant, 0, SMALL);
    for (size_t i = 0; i < COUNT_OF(chunks); i++) {
        chunks[i] = alloc_filled(context, 0, 0);
        for (size_t j = 0; j < i; j++)
            EXPECT(chunks[i] != chunks[j]);
    }
    EXPECT(!mcxt_is_empty(context) && mcxt_check(context) == 0);
}

TEST_EACH(size_0_gives_distinct_aligned_chunks, ALL_VARIANTS)
{
    mcxt_context *context = create_for_size(variant, 100, SMALL);
    for (size_t i = 0; i < 1000; i++) {
        void *aligned = mcxt_alloc_aligned(context, 0, 64, 0);
        EXPECT(is_aligned(aligned, 64) && aligned != alloc_filled(context, i % 100, 0));
    }
    EXPECT(mcxt_check(context) == 0);
}

TEST_EACH(zeroed_chunks_are_clear, ALL_VARIANTS)
{
    static const size_t sizes[] = {1, 7, 8, 9, 24, 100, 1000, 5000, 40000};
    struct ledger dirty;
    mcxt_options options = with_ledger(&dirty, SMALL);
    options.fill_with_junk = 1;
    mcxt_context *context = create_for_size(variant, 41000, options);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t size = sizes[i];
        void *chunks[] = {
            mcxt_alloc_zeroed(context, size),
            mcxt_alloc_with(context, size, MCXT_ZERO),
            mcxt_alloc_with(context, size, MCXT_ZERO | MCXT_HUGE | MCXT_NO_HANDLER),
            mcxt_alloc_array(context, size, 1, MCXT_ZERO),
            mcxt_alloc_aligned(context, size, 8, MCXT_ZERO),
            mcxt_alloc_aligned(context, size, 256, MCXT_ZERO),
            MCXT_NEW_ARRAY(context, char, size),
        };
        for (size_t j = 0; j < COUNT_OF(chunks); j++) {
            EXPECT(chunks[j] && is_filled(chunks[j], size, 0));
            memset(chunks[j], 0xFF, size);
        }
        mcxt_reset(context);
    }
}

TEST_EACH(a_size_over_the_maximum_needs_the_huge_flag, ALL_VARIANTS)
{
    struct ledger ledger;
    mcxt_context *context = create_for_size(variant, MCXT_MAX_SIZE, with_ledger(&ledger, DEFAULTS));
    ledger_refuse(&ledger, true);
    EXPECT_FAILURE(mcxt_alloc(context, MCXT_MAX_SIZE + 1), EINVAL);
    EXPECT_FAILURE(mcxt_alloc_zeroed(context, MCXT_MAX_SIZE + 1), EINVAL);
    EXPECT_FAILURE(mcxt_alloc_with(context, MCXT_MAX_SIZE + 1, MCXT_NO_HANDLER), EINVAL);
    EXPECT_FAILURE(mcxt_alloc_array(context, 2, MCXT_MAX_SIZE / 2 + 1, 0), EINVAL);
    EXPECT_FAILURE(mcxt_alloc_aligned(context, MCXT_MAX_SIZE + 1, 64, 0), EINVAL);
    EXPECT(ledger.refusals == 0);

    EXPECT_FAILURE(mcxt_alloc(context, MCXT_MAX_SIZE), ENOMEM);
    EXPECT(ledger.last_size > MCXT_MAX_SIZE);
    if (type_of(variant) == SLAB)
        return;
    EXPECT_FAILURE(mcxt_alloc_aligned(context, MCXT_MAX_SIZE, 64, 0), ENOMEM);
    EXPECT_FAILURE(mcxt_alloc_with(context, SIZE_MAX / 2, MCXT_HUGE), ENOMEM);
    EXPECT_FAILURE(mcxt_alloc_with(context, SIZE_MAX / 4, MCXT_HUGE), ENOMEM);
    EXPECT(ledger.last_size > SIZE_MAX / 4);
}

TEST_EACH(sizes_near_size_max_do_not_wrap, ALL_VARIANTS)
{
    mcxt_context *context = create(variant, NULL);
    char *kept = alloc_filled(context, 5, 'k');
    for (size_t slack = 0; slack <= SIZE_MAX / 2; slack += slack < 300 ? 1 : slack) {
        volatile size_t size = SIZE_MAX - slack; /* or gcc's LTO warns of a memset never reached */
        EXPECT_FAILURE(mcxt_alloc(context, size), EINVAL);
        EXPECT_FAILURE(mcxt_alloc_zeroed(context, size), EINVAL);
        EXPECT_FAILURE(mcxt_alloc_with(context, size, MCXT_HUGE), EINVAL);
        EXPECT_FAILURE(mcxt_alloc_aligned(context, size, 64, MCXT_HUGE), EINVAL);
        EXPECT_FAILURE(mcxt_alloc_aligned(context, size, 64 * MIB, MCXT_HUGE), EINVAL);
        if (type_of(variant) == BUMP)
            continue;
        EXPECT_FAILURE(mcxt_realloc(kept, size), EINVAL);
        EXPECT_FAILURE(mcxt_realloc_with(kept, size, MCXT_HUGE), EINVAL);
        EXPECT_FAILURE(mcxt_realloc_zeroed(kept, 5, size, MCXT_HUGE), EINVAL);
    }
    EXPECT_FAILURE(mcxt_alloc_with(context, SIZE_MAX / 2 + 1, MCXT_HUGE), EINVAL);
    EXPECT(is_filled(kept, 5, 'k') && mcxt_check(context) == 0);
}

TEST_EACH(an_array_whose_size_overflows_is_invalid, ALL_VARIANTS)
{
    mcxt_context *context = create(variant, NULL);
    EXPECT_FAILURE(mcxt_alloc_array(context, SIZE_MAX / 8 + 2, 8, MCXT_HUGE), EINVAL);
    EXPECT_FAILURE(mcxt_alloc_array(context, SIZE_MAX, SIZE_MAX, 0), EINVAL);
    EXPECT_FAILURE(MCXT_NEW_ARRAY(context, uint32_t, SIZE_MAX / 4 + 1), EINVAL);
    EXPECT(mcxt_is_empty(context));
    EXPECT(mcxt_alloc_array(context, 0, SIZE_MAX, 0) && mcxt_alloc_array(context, SIZE_MAX, 0, 0));
    EXPECT(is_filled(MCXT_NEW_ARRAY(context, uint32_t, 20 + 5), 100, 0));
    EXPECT(*MCXT_NEW(context, uint64_t) == 0);
}

TEST_EACH(every_power_of_two_is_an_alignment, ALL_VARIANTS)
{
    for (size_t alignment = 1; alignment < 128 * MIB; alignment *= 2) {
        mcxt_context *context = create_for_size(variant, 100 + alignment, DEFAULTS);
        for (int i = 0; i < (alignment < MIB ? 5 : 1); i++) {
            char *chunk = mcxt_alloc_aligned(context, 100, alignment, 0);
            EXPECT(is_aligned(chunk, alignment) && is_aligned(chunk, alignment_of(variant)));
            memset(chunk, 'a', 100);
            EXPECT(type_of(variant) == BUMP ||
                   (mcxt_context_of(chunk) == context && mcxt_usable_size(chunk) >= 100));
        }
        EXPECT(mcxt_check(context) == 0);
        mcxt_delete(context);
    }
}

TEST_EACH(other_alignments_are_invalid, ALL_VARIANTS)
{
    static const size_t alignments[] = {0, 3, 12, 24, 100, 128 * MIB, SIZE_MAX / 2 + 1, SIZE_MAX};
    mcxt_context *context = create(variant, NULL);
    for (size_t i = 0; i < COUNT_OF(alignments); i++)
        EXPECT_FAILURE(mcxt_alloc_aligned(context, 8, alignments[i], MCXT_HUGE), EINVAL);
    EXPECT(mcxt_is_empty(context));
}

TEST_EACH(strings_are_copied, ALL_VARIANTS)
{
    mcxt_context *context = create(variant, NULL);
    ck_assert_str_eq(mcxt_strdup(context, "two\nlines\n"), "two\nlines\n");
    ck_assert_str_eq(mcxt_strdup(context, ""), "");
    ck_assert_str_eq(mcxt_strndup(context, "abcdef", 3), "abc");
    ck_assert_str_eq(mcxt_strndup(context, "abcdef", SIZE_MAX), "abcdef");
    ck_assert_str_eq(mcxt_strndup(context, "abcdef", 0), "");
    ck_assert_str_eq(mcxt_chomp(context, "\ntwo\nlines \n\n"), "\ntwo\nlines ");
    ck_assert_str_eq(mcxt_chomp(context, "none"), "none");
    ck_assert_str_eq(mcxt_chomp(context, "\n\n"), "");
    ck_assert_str_eq(mcxt_chomp(context, ""), "");
    ck_assert_str_eq(mcxt_printf(context, "%s=%03d%%", "n", 7), "n=007%");
    ck_assert_str_eq(mcxt_printf(context, "%s", ""), "");
    EXPECT(mcxt_check(context) == 0);
}

TEST(strndup_reads_no_further_than_told)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    memset(pages, 'x', page);
    ck_assert_str_eq(mcxt_strndup(create(0, NULL), pages + page - 3, 3), "xxx");
}

__attribute__((format(printf, 2, 3))) static char *through_vprintf(mcxt_context *context,
                                                                   const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = mcxt_vprintf(context, format, arguments);
    va_end(arguments);
    return text;
}

TEST_EACH(printf_handles_every_length, ALL_VARIANTS)
{
    mcxt_context *context = create_for_size(variant, 5000, DEFAULTS);
    for (int width = 1; width < 4200; width++) {
        char *text = (width % 2 ? mcxt_printf : through_vprintf)(context, "%*d%s", width, 1, "end");
        EXPECT(text && is_filled(text, width - 1, ' ') && strcmp(text + width - 1, "1end") == 0);
        EXPECT(mcxt_check(context) == 0);
        mcxt_reset(context);
    }
}

TEST(printf_fails_on_text_that_it_cannot_encode)
{
    struct failures failures;
    mcxt_context *context = create_with(0, NULL, with_handler(&failures, DEFAULTS));
    EXPECT_FAILURE(mcxt_printf(context, "%ls", (wchar_t[]){0xD800, 0}), EINVAL);
    EXPECT(failures.count == 1 && mcxt_is_empty(context));
}
