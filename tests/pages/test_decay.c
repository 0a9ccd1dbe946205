/* The rule for how much empty memory stays, on a made-up heap with a made-up clock. */
#include "../suite.h"
#include "pages/decay.h"

static struct decay decay;
static uint64_t now;
static size_t used, kept, faults, peak;

static void reset(void)
{
    decay = (struct decay){.time_limit = DECAY_ADAPTS};
    now = 123456789;
    used = kept = faults = peak = 0;
}

static void settle(size_t faulted)
{
    decay_observe(&decay, (struct decay_sample){used, kept, faulted}, now);
    kept = min_size(kept, decay_allowance(&decay));
    faults += faulted;
    peak = max_size(peak, used + kept);
}

/* In steps of 256 KiB that take this long.  What is kept is used first, if it has the right shape.
 */
static void allocate(size_t bytes, uint64_t step_ms, bool fits)
{
    const size_t step = 256 * KIB;
    for (size_t done = 0; done < bytes; done += step, now += step_ms) {
        size_t reused = fits ? min_size(kept, step) : 0;
        kept -= reused;
        used += step;
        settle(step - reused);
    }
}

static void release(size_t bytes)
{
    used -= bytes;
    kept += bytes;
    settle(0);
}

static void wait_with_calls(uint64_t ms, uint64_t between_calls)
{
    for (uint64_t end = now + ms; now < end;) {
        now += between_calls;
        settle(0);
    }
}

struct cycle {
    size_t bytes;
    uint64_t step_ms, hold_ms, gap_ms;
};

/* Returns the faults of the last round. */
static size_t run_cycles(struct cycle cycle, int rounds)
{
    while (rounds-- > 0) {
        faults = 0;
        allocate(cycle.bytes, cycle.step_ms, true);
        wait_with_calls(cycle.hold_ms, 10);
        release(cycle.bytes);
        wait_with_calls(cycle.gap_ms, 10);
    }
    return faults;
}

START_TEST(a_first_burst_goes_at_once)
{
    allocate(500 * MIB, 1, true);
    release(490 * MIB);
    ck_assert_uint_le(kept, DECAY_BASE);
}
END_TEST

static const struct cycle cycles[] = {
    {.bytes = 3 * MIB, .gap_ms = 200},
    {.bytes = 96 * MIB},
    {.bytes = 8192 * MIB, .gap_ms = 500},
    {.bytes = 100 * MIB, .hold_ms = 5000, .gap_ms = 500},
    {.bytes = 100 * MIB, .step_ms = 5, .gap_ms = 500}, /* two seconds to build */
};

START_TEST(a_working_set_stays_from_its_third_round)
{
    ck_assert_uint_eq(run_cycles(cycles[_i], 3), 0);
    ck_assert_uint_eq(run_cycles(cycles[_i], 20), 0);
    ck_assert_uint_le(peak, cycles[_i].bytes + 256 * KIB);
}
END_TEST

START_TEST(it_all_goes_within_two_seconds_of_three_calls_each)
{
    run_cycles(cycles[_i], 5);
    ck_assert_uint_ge(kept, cycles[_i].bytes);
    wait_with_calls(1998 - cycles[_i].gap_ms - 166, 333);
    ck_assert_uint_eq(kept, 0);
}
END_TEST

START_TEST(a_burst_every_few_seconds_is_always_a_first)
{
    run_cycles((struct cycle){.bytes = 100 * MIB, .gap_ms = 3000}, 5);
    run_cycles((struct cycle){.bytes = 100 * MIB}, 1);
    ck_assert_uint_le(kept, DECAY_BASE);
}
END_TEST

START_TEST(no_one_call_gives_back_much_of_a_large_cache)
{
    run_cycles((struct cycle){.bytes = 1000 * MIB}, 3);
    while (kept > 0) {
        size_t before = kept;
        wait_with_calls(10, 10);
        ck_assert_uint_le(before - kept, 50 * MIB);
    }
}
END_TEST

START_TEST(what_a_sleeping_program_kept_is_of_use_when_it_wakes)
{
    run_cycles((struct cycle){.bytes = 100 * MIB}, 3);
    now += 60000;
    ck_assert_uint_eq(run_cycles((struct cycle){.bytes = 100 * MIB}, 1), 0);
}
END_TEST

START_TEST(the_end_of_a_burst_takes_what_its_temporaries_earned)
{
    allocate(400 * MIB, 0, true);
    run_cycles((struct cycle){.bytes = 50 * MIB}, 5);
    release(400 * MIB);
    ck_assert_uint_le(kept, DECAY_BASE);
}
END_TEST

START_TEST(what_is_collected_after_the_load_goes_at_once)
{
    run_cycles((struct cycle){.bytes = 100 * MIB, .hold_ms = 200}, 5);
    run_cycles((struct cycle){.bytes = 100 * MIB, .hold_ms = 1200}, 1);
    ck_assert_uint_le(kept, DECAY_BASE);
}
END_TEST

START_TEST(a_loop_that_slows_down_pays_for_one_round)
{
    const struct cycle slow = {.bytes = 100 * MIB, .hold_ms = 5000, .gap_ms = 500};
    run_cycles((struct cycle){.bytes = 100 * MIB}, 5);
    ck_assert_uint_gt(run_cycles(slow, 2), 0);
    for (int round = 0; round < 5; round++)
        ck_assert_uint_eq(run_cycles(slow, 1), 0);
}
END_TEST

START_TEST(a_cache_of_the_wrong_shape_makes_way_for_growth)
{
    run_cycles((struct cycle){.bytes = 100 * MIB}, 5);
    allocate(100 * MIB, 0, false);
    ck_assert_uint_le(peak, 113 * MIB);
    allocate(100 * MIB, 0, false);
    ck_assert_uint_le(peak, 202 * MIB);
}
END_TEST

/* A steady heap in which a request fits only if a tenth as much again is free. */
START_TEST(holes_that_are_needed_come_to_stay)
{
    allocate(100 * MIB, 0, true);
    for (int step = 0; step < 4000; step++) {
        faults = step == 2000 ? 0 : faults;
        release(256 * KIB);
        allocate(256 * KIB, 1, kept >= 10 * MIB);
    }
    ck_assert_uint_le(faults, 10 * MIB);
    ck_assert_uint_le(peak, 112 * MIB);
    wait_with_calls(2000, 100);
    ck_assert_uint_eq(kept, 0);
}
END_TEST

START_TEST(a_time_limit_keeps_even_a_first_burst_for_about_that_long)
{
    static const uint64_t limits[] = {500, 10000, 3600000};
    decay.time_limit = limits[_i];
    run_cycles((struct cycle){.bytes = 100 * MIB}, 1);
    wait_with_calls(limits[_i] * 6 / 10, limits[_i] / 100);
    ck_assert_uint_eq(kept, 100 * MIB);
    wait_with_calls(limits[_i] * 4 / 10, limits[_i] / 100);
    ck_assert_uint_eq(kept, 0);
}
END_TEST

START_TEST(zero_keeps_nothing_and_never_keeps_all)
{
    decay.time_limit = 0;
    ck_assert_uint_eq(run_cycles((struct cycle){.bytes = 256 * KIB}, 5), 256 * KIB);
    decay.time_limit = DECAY_NEVER;
    run_cycles((struct cycle){.bytes = 100 * MIB, .gap_ms = 60000}, 1);
    ck_assert_uint_eq(kept, 100 * MIB);
}
END_TEST

START_TEST(a_floor_outlasts_the_load)
{
    decay.floor = 30 * MIB;
    run_cycles((struct cycle){.bytes = 100 * MIB, .gap_ms = 60000}, 1);
    ck_assert_uint_eq(kept, 30 * MIB);
}
END_TEST

START_TEST(a_clock_that_was_read_earlier_changes_nothing)
{
    run_cycles((struct cycle){.bytes = 100 * MIB}, 3);
    now -= 5000;
    wait_with_calls(100, 10);
    ck_assert_uint_eq(kept, 100 * MIB);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("decay");
    tcase_add_checked_fixture(cases, reset, NULL);
    tcase_add_test(cases, a_first_burst_goes_at_once);
    tcase_add_loop_test(cases, a_working_set_stays_from_its_third_round, 0, COUNT_OF(cycles));
    tcase_add_loop_test(cases, it_all_goes_within_two_seconds_of_three_calls_each, 0,
                        COUNT_OF(cycles));
    tcase_add_test(cases, a_burst_every_few_seconds_is_always_a_first);
    tcase_add_test(cases, no_one_call_gives_back_much_of_a_large_cache);
    tcase_add_test(cases, what_a_sleeping_program_kept_is_of_use_when_it_wakes);
    tcase_add_test(cases, the_end_of_a_burst_takes_what_its_temporaries_earned);
    tcase_add_test(cases, what_is_collected_after_the_load_goes_at_once);
    tcase_add_test(cases, a_loop_that_slows_down_pays_for_one_round);
    tcase_add_test(cases, a_cache_of_the_wrong_shape_makes_way_for_growth);
    tcase_add_test(cases, holes_that_are_needed_come_to_stay);
    tcase_add_loop_test(cases, a_time_limit_keeps_even_a_first_burst_for_about_that_long, 0, 3);
    tcase_add_test(cases, zero_keeps_nothing_and_never_keeps_all);
    tcase_add_test(cases, a_floor_outlasts_the_load);
    tcase_add_test(cases, a_clock_that_was_read_earlier_changes_nothing);
    return run_case("decay", cases);
}
