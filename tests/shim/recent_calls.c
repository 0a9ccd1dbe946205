/*
 * A thread remembers where its recent calls led.  These cases make calls that look alike from the
 * innermost frame, for long enough to be remembered, and check that each is still placed for
 * itself.
 */
#include <alloca.h>

#include "../dropin/cases.h"

#define ROUNDS 40000
#define FRAME __attribute__((noinline)) VISIBLE

/* Keeps a call from being a jump, and two functions from being merged. */
#define AFTER_CALL(result, tag) __asm__ volatile("" : : "r"(result), "i"(tag))

/* An aset's usable sizes are 8 over a multiple of 16, and a slab's are not. */
static bool is_in_aset(void *chunk, size_t size)
{
    size_t usable = malloc_usable_size(chunk);
    require(usable >= size);
    free(chunk);
    return usable % 16 == 8;
}

typedef void *link_function(void *const *rest, size_t size);

FRAME void *innermost(void *const *rest, size_t size);
FRAME void *innermost(void *const *rest, size_t size)
{
    void *chunk = malloc(size);
    AFTER_CALL(chunk, 0);
    (void)rest;
    return chunk;
}

/* All of these have frames of one size, so the stack pointer does not tell them apart. */
#define LINK(name, tag)                                                                            \
    FRAME void *name(void *const *rest, size_t size);                                              \
    FRAME void *name(void *const *rest, size_t size)                                               \
    {                                                                                              \
        void *chunk = ((link_function *)rest[0])(rest + 1, size);                                  \
        AFTER_CALL(chunk, tag);                                                                    \
        return chunk;                                                                              \
    }

LINK(plain_link, 1)
LINK(ruled_link, 2)

/* `depth` is the frame, counting the innermost as 0, that is to be ruled_link; or 0 for none. */
static void *allocate_through_links(unsigned depth, size_t size)
{
    void *chain[] = {plain_link, plain_link, plain_link, plain_link, innermost};
    if (depth > 0)
        chain[COUNT(chain) - 1 - depth] = ruled_link;
    return ((link_function *)chain[0])(chain + 1, size);
}

CASE(sites_that_differ_in_one_outer_frame, AUTO, "MCXT_RULES=aset fn=ruled_link")
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        unsigned depth = round / 100 % 2 ? round % 5 : round / 200 % 5;
        bool is_ruled = depth >= 1 && depth <= 3;
        expect(is_in_aset(allocate_through_links(depth, 32), 32) == is_ruled,
               "round %u, with the rule's function as frame %u", round, depth);
    }
}

CASE(a_rule_that_divides_a_size_class, AUTO, "MCXT_RULES=aset size=..21")
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        size_t size = 17 + round % 16;
        expect(is_in_aset(allocate_through_links(0, size), size) == (size <= 21),
               "round %u, of %zu bytes", round, size);
    }
}

CASE(a_rule_that_starts_within_a_size_class, AUTO, "MCXT_RULES=aset size=29..")
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        size_t size = 17 + round % 16;
        expect(is_in_aset(allocate_through_links(0, size), size) == (size >= 29),
               "round %u, of %zu bytes", round, size);
    }
}

/* An aset's header divides each class, though the rule has no bound. */
CASE(a_size_class_that_has_two_sizes_of_chunk, AUTO, "MCXT_RULES=aset fn=ruled_link")
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        size_t size = 33 + round % 16;
        void *chunk = allocate_through_links(1, size);
        size_t usable = malloc_usable_size(chunk);
        free(chunk);
        expect(usable == (size <= 40 ? 40 : 56), "round %u, of %zu bytes", round, size);
    }
}

static size_t inner_padding;

/* The padding is not written, so it keeps the return addresses of an earlier call. */
FRAME void *padded_innermost(void *const *rest, size_t size);
FRAME void *padded_innermost(void *const *rest, size_t size)
{
    void *padding = alloca(inner_padding), *chunk = malloc(size);
    __asm__ volatile("" : : "r"(chunk), "r"(padding), "r"(rest));
    return chunk;
}

/* Together the two paddings are always the same, and so is the stack pointer at the malloc. */
static __attribute__((noinline)) void *allocate_padded(link_function *link, size_t outer)
{
    void *chain[] = {plain_link, plain_link, padded_innermost};
    void *padding = alloca(outer);
    inner_padding = 1024 - outer;
    void *chunk = link(chain, 32);
    __asm__ volatile("" : : "r"(chunk), "r"(padding));
    return chunk;
}

CASE(old_return_addresses_in_a_frame_whose_size_varies, AUTO, "MCXT_RULES=aset fn=ruled_link")
{
    static link_function *volatile links[] = {plain_link, ruled_link};
    for (unsigned round = 0; round < ROUNDS; round++) {
        bool is_ruled = round % 3 != 0;
        expect(is_in_aset(allocate_padded(links[is_ruled], is_ruled ? 768 : 256), 32) == is_ruled,
               "round %u", round);
    }
}

/* Every 50th chunk survives, and only the fourth frame says which. */
CASE(survivors_that_differ_in_one_outer_frame_do_not_pin_a_burst, AUTO)
{
    static void *chunks[1000000];
    memset(chunks, 0, sizeof chunks);
    size_t before = resident_bytes();
    for (size_t i = 0; i < COUNT(chunks); i++)
        chunks[i] = memset(allocate_through_links(i % 50 ? 0 : 3, 64), 1, 64);
    for (size_t i = 0; i < COUNT(chunks); i++)
        if (i % 50)
            free(chunks[i]);
    malloc_trim(0);
    expect_resident_below(before + 16 * MIB);
}

/* Nothing is allocated meanwhile, so the thread still keeps the sites apart when they are freed. */
CASE(scattered_chunks_do_not_wait_for_sites_that_have_stopped, AUTO)
{
    static void *chunks[200000];
    memset(chunks, 0, sizeof chunks);
    size_t before = resident_bytes();
    unsigned seed = 1;
    for (size_t i = 0; i < COUNT(chunks); i++) {
        size_t size = 144 + 16 * (i / 4 % 16), place = (size_t)rand_r(&seed) % (i + 1);
        chunks[i] = chunks[place];
        chunks[place] = memset(allocate_through_links(i % 4, size), 1, size);
    }
    free_all(chunks, COUNT(chunks));
    expect_resident_below(before + 5 * MIB);
}
