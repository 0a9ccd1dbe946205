/* Linked only with the library that has MCXT_DEBUG, to show that its assertions are on. */
#include "context.h"

/* The tests have their own. */
#undef KIB
#undef MIB
#undef COUNT_OF

#include "runner.h"

static void release_current_block(void *context)
{
    block_release(((mcxt_context *)context)->current);
}

TEST(a_broken_invariant_aborts_with_its_place_and_condition)
{
    mcxt_context *context = mcxt_aset_create(NULL, "test", NULL);
    capture_stderr();
    expect_abort(release_current_block, context, "src/context.c:");
    expect_abort(release_current_block, context, ": assertion failed: !block_is_current(block)");
    mcxt_delete(context);
}

/* This file is compiled without MCXT_DEBUG. */
TEST(an_assertion_that_is_off_is_not_evaluated)
{
    int evaluations = 0;
    MCXT_ASSERT(evaluations++ > 0);
    EXPECT(evaluations == 0);
}
