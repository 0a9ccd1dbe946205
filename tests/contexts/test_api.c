/* The calls of include/mcxt.h. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "chunk.h"
#include "mcxt.h"
#include "run_tests.h"

#define SLAB_CHUNK 200

static mcxt_context *create_slab(mcxt_context *parent, const char *name)
{
    return mcxt_slab_create(parent, name, SLAB_CHUNK);
}

static const struct {
    mcxt_context *(*create)(mcxt_context *parent, const char *name);
    enum method_id method;
} types[] = {
    {mcxt_aset_create, METHOD_ASET},
    {mcxt_generation_create, METHOD_GENERATION},
    {create_slab, METHOD_SLAB},
    {mcxt_bump_create, METHOD_BUMP},
};

/* Each loop runs over the first so many of `types`. */
enum {
    RESIZING_TYPES = 2,
    FREEING_TYPES = 3,
    ALL_TYPES = 4
};

static void fill(mcxt_context *context, int chunks)
{
    for (int i = 0; i < chunks; i++)
        memset(mcxt_alloc(context, SLAB_CHUNK), i, SLAB_CHUNK);
}

static size_t malloc_bytes(void)
{
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

START_TEST(chunks_are_aligned_and_distinct)
{
    mcxt_context *context = types[_i].create(NULL, "test");
    for (size_t size = 0; size <= SLAB_CHUNK; size += 25) {
        char *first = mcxt_alloc(context, size), *second = mcxt_alloc(context, size);
        ck_assert(first && second && ((uintptr_t)first | (uintptr_t)second) % 16 == 0);
        ck_assert_uint_ge(labs(second - first), max_size(size, 1));
    }
    mcxt_delete(context);
}
END_TEST

START_TEST(reset_empties_a_context_and_deletes_its_children)
{
    const char *name = "child";
    mcxt_context *root = mcxt_aset_create(NULL, "root"), *child = types[_i].create(root, name);
    ck_assert(!mcxt_parent(root) && mcxt_parent(child) == root && mcxt_name(child) == name);
    size_t before = malloc_bytes();
    fill(child, 5000);
    fill(types[_i].create(types[_i].create(child, "grandchild"), "leaf"), 5000);
    ck_assert_uint_ge(mcxt_held_bytes(child), 5000 * (size_t)SLAB_CHUNK);

    mcxt_reset(child);
    ck_assert_uint_lt(mcxt_held_bytes(child), 64 * KIB);
    ck_assert_uint_lt(malloc_bytes(), before + 64 * KIB);
    fill(child, 5000);
    mcxt_delete(root);
    ck_assert_uint_lt(malloc_bytes(), before + 64 * KIB);
}
END_TEST

START_TEST(deleting_a_child_leaves_its_siblings)
{
    mcxt_context *root = mcxt_aset_create(NULL, "root"), *children[3];
    char *chunks[3];
    for (int i = 0; i < 3; i++) {
        children[i] = mcxt_aset_create(root, "child");
        chunks[i] = memcpy(mcxt_alloc(children[i], 5), "kept", 5);
    }
    mcxt_delete(children[_i]);
    ck_assert_str_eq(chunks[(_i + 1) % 3], "kept");
    ck_assert_ptr_eq(mcxt_context_of(chunks[(_i + 2) % 3]), children[(_i + 2) % 3]);
    mcxt_delete(root);
}
END_TEST

START_TEST(a_tree_may_be_deeper_than_the_stack)
{
    size_t before = malloc_bytes();
    mcxt_context *root = mcxt_bump_create(NULL, "root"), *leaf = root;
    for (int i = 0; i < 300000; i++)
        leaf = mcxt_bump_create(leaf, "level");
    mcxt_delete(root);
    ck_assert_uint_lt(malloc_bytes(), before + 64 * KIB);
}
END_TEST

START_TEST(a_chunk_is_freed_through_its_method_id)
{
    static void *chunks[5000];
    mcxt_context *context = types[_i].create(NULL, "test");
    for (int i = 0; i < 5000; i++)
        chunks[i] = mcxt_alloc(context, SLAB_CHUNK);
    size_t peak = mcxt_held_bytes(context);
    ck_assert_int_eq(word_method(chunk_word(chunks[0])), types[_i].method);
    ck_assert_ptr_eq(mcxt_context_of(chunks[0]), context);
    for (int i = 0; i < 5000; i++)
        mcxt_free(chunks[i]);
    mcxt_free(NULL);
    ck_assert_uint_lt(mcxt_held_bytes(context), peak / 3);
    mcxt_delete(context);
}
END_TEST

START_TEST(a_chunk_without_its_method_id_aborts)
{
    void *chunk = mcxt_alloc(types[_i].create(NULL, "test"), 10);
    chunk_set_word(chunk, chunk_word(chunk) & ~(uint64_t)(METHOD_LIMIT - 1));
    mcxt_free(chunk);
}
END_TEST

START_TEST(a_double_free_aborts)
{
    void *chunk = mcxt_alloc(types[_i].create(NULL, "test"), 10);
    mcxt_free(chunk);
    mcxt_free(chunk);
}
END_TEST

START_TEST(a_refusal_changes_nothing)
{
    mcxt_context *context = types[_i].create(NULL, "test");
    char *chunk = memcpy(mcxt_alloc(context, 5), "kept", 5);
    for (size_t slack = 1; slack <= MIB; slack *= 2) {
        errno = 0;
        ck_assert(!mcxt_alloc(context, -slack));
        ck_assert_int_eq(errno, types[_i].method == METHOD_SLAB ? EINVAL : ENOMEM);
        ck_assert(_i >= FREEING_TYPES || !mcxt_realloc(chunk, -slack));
    }
    ck_assert_str_eq(chunk, "kept");
    mcxt_delete(context);
}
END_TEST

START_TEST(realloc_stays_in_the_context)
{
    mcxt_context *context = types[_i].create(NULL, "test");
    char *chunk = memcpy(mcxt_alloc(context, 5), "kept", 5);
    for (int step = -20; step <= 20; step++) {
        size_t size = (size_t)5 << (20 - abs(step));
        chunk = mcxt_realloc(chunk, size);
        ck_assert_str_eq(chunk, "kept");
        ck_assert(mcxt_context_of(chunk) == context && mcxt_usable_size(chunk) >= size);
    }
    ck_assert_uint_lt(mcxt_held_bytes(context), MIB);
    mcxt_delete(context);
}
END_TEST

START_TEST(an_aset_merges_freed_neighbours)
{
    mcxt_context *context = mcxt_aset_create(NULL, "test");
    void *first = mcxt_alloc(context, 500), *second = mcxt_alloc(context, 500);
    mcxt_alloc(context, 1);
    mcxt_free(first);
    mcxt_free(second);
    ck_assert_ptr_eq(mcxt_alloc(context, 1000), first);
    mcxt_delete(context);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("api");
    tcase_add_loop_test(tests, chunks_are_aligned_and_distinct, 0, ALL_TYPES);
    tcase_add_loop_test(tests, reset_empties_a_context_and_deletes_its_children, 0, ALL_TYPES);
    tcase_add_loop_test(tests, deleting_a_child_leaves_its_siblings, 0, 3);
    tcase_add_test(tests, a_tree_may_be_deeper_than_the_stack);
    tcase_add_loop_test(tests, a_chunk_is_freed_through_its_method_id, 0, FREEING_TYPES);
    tcase_add_loop_test_raise_signal(tests, a_chunk_without_its_method_id_aborts, SIGABRT, 0,
                                     FREEING_TYPES);
    tcase_add_loop_test_raise_signal(tests, a_double_free_aborts, SIGABRT, 0, FREEING_TYPES);
    tcase_add_loop_test(tests, a_refusal_changes_nothing, 0, ALL_TYPES);
    tcase_add_loop_test(tests, realloc_stays_in_the_context, 0, RESIZING_TYPES);
    tcase_add_test(tests, an_aset_merges_freed_neighbours);
    return run_tests(tests);
}
