/* The classifier, on rows of made-up fates. */
#include <string.h>

#include "../suite.h"
#include "learn/lifetimes.h"

#define ROWS 400
#define KINDS 8

static struct fate fates[KINDS];

/* Whether the kind's chunk in that row survives, or -1 if the row has none. */
typedef int destiny(unsigned row, unsigned kind);

static size_t fill(struct witness row[KINDS], unsigned number, destiny *of)
{
    size_t count = 0;
    for (unsigned kind = 0; kind < KINDS; kind++)
        if (of(number, kind) >= 0)
            row[count++] = (struct witness){kind, of(number, kind) > 0};
    return count;
}

static void observe(destiny *of)
{
    struct witness row[KINDS];
    memset(fates, 0, sizeof fates);
    for (unsigned number = 0; number < ROWS; number++) {
        for (size_t i = fill(row, number, of); i-- > 0;) {
            fates[row[i].kind].survived += row[i].survived;
            fates[row[i].kind].died += !row[i].survived;
        }
    }
    for (unsigned number = 0; number < ROWS; number++)
        fates_compare(fates, row, fill(row, number, of));
}

static enum lifetime lifetime(unsigned kind)
{
    return fate_lifetime(&fates[kind], fates_survival(fates, KINDS));
}

static int mixed(unsigned row, unsigned kind)
{
    switch (kind) {
    case 1:
        return 1;
    case 3:
        return 0;
    case 5:
        return row % 20 == 7;
    case 7:
        return row % 40 == 1 ? 0 : -1;
    default:
        return row % 20 == 0;
    }
}

START_TEST(strangers_between_members_are_told_apart)
{
    observe(mixed);
    for (unsigned kind = 0; kind < KINDS; kind += 2)
        ck_assert_int_eq(lifetime(kind), LIFETIME_GROUPED);
    ck_assert_int_eq(lifetime(1), LIFETIME_LASTING);
    ck_assert_int_eq(lifetime(3), LIFETIME_BURST);
    ck_assert_int_eq(lifetime(5), LIFETIME_ALONE);
}

START_TEST(a_rare_kind_follows_its_neighbours)
{
    observe(mixed);
    ck_assert_uint_eq(fates[7].survived, 0);
    ck_assert_int_eq(lifetime(7), LIFETIME_GROUPED);
}

static int rare_but_left_behind(unsigned row, unsigned kind)
{
    if (kind == 3)
        return row % 100 == 0 ? 0 : -1;
    return row % 20 == 0;
}

START_TEST(unless_they_keep_surviving_without_it)
{
    observe(rare_but_left_behind);
    ck_assert_int_eq(lifetime(3), LIFETIME_BURST);
}

START_TEST(a_member_that_is_mostly_temporaries_is_brief)
{
    observe(mixed);
    fates[0].passed = 3 * ROWS;
    fates[2].passed = ROWS / 3;
    ck_assert_int_eq(lifetime(0), LIFETIME_BRIEF);
    ck_assert_int_eq(lifetime(2), LIFETIME_GROUPED);
}

/* One in four, so that neighbours often survive together by chance. */
static int at_random(unsigned row, unsigned kind)
{
    uint64_t hash = (row * KINDS + kind + 1) * UINT64_C(0x9E3779B97F4A7C15);
    return (hash ^ hash >> 31) * UINT64_C(0xD6E8FEB86659FD93) >> 62 == 0;
}

START_TEST(chance_makes_no_group)
{
    observe(at_random);
    for (unsigned kind = 0; kind < KINDS; kind++)
        ck_assert_int_eq(lifetime(kind), LIFETIME_ALONE);
}

/* Kinds 0 to 3 are a record, and 4 to 7 the next.  Most rows start at the last of a record. */
static int cut_short(unsigned row, unsigned kind)
{
    if (kind < 3 && row % 3 != 0)
        return -1;
    return row % 20 == (kind < 4 ? 0 : 9);
}

START_TEST(where_rows_start_does_not_part_the_last_member_from_its_group)
{
    observe(cut_short);
    for (unsigned kind = 0; kind < KINDS; kind++)
        ck_assert_int_eq(lifetime(kind), LIFETIME_GROUPED);
}

static int none_survive(unsigned row, unsigned kind)
{
    (void)row;
    return kind == 0 ? -1 : 0;
}

START_TEST(without_survivors_there_is_no_group)
{
    observe(none_survive);
    ck_assert_int_eq(lifetime(0), LIFETIME_UNKNOWN);
    ck_assert_int_eq(lifetime(1), LIFETIME_BURST);
}

int main(void)
{
    TCase *cases = tcase_create("lifetimes");
    tcase_add_test(cases, strangers_between_members_are_told_apart);
    tcase_add_test(cases, a_rare_kind_follows_its_neighbours);
    tcase_add_test(cases, unless_they_keep_surviving_without_it);
    tcase_add_test(cases, a_member_that_is_mostly_temporaries_is_brief);
    tcase_add_test(cases, chance_makes_no_group);
    tcase_add_test(cases, where_rows_start_does_not_part_the_last_member_from_its_group);
    tcase_add_test(cases, without_survivors_there_is_no_group);
    return run_case("lifetimes", cases);
}
