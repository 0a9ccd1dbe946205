#include "learn/lifetimes.h"

/* Brief chunks leave holes, which spoil the order of birth when they are filled. */
#define MOST_PASSED_PER_KEPT 1

/* If more survive, nearly every page would be pinned in any order. */
#define MOST_SURVIVAL_DIVISOR 3

/* Looked at on each side, so that one stranger in between does not hide a group. */
#define NEIGHBOURS_PER_SIDE 2

/* A neighbour is of the group if its survival closes this much of the gap from chance to 1. */
#define LEAST_LIFT 0.3F

/* A kind with no survivors may be a rare member, unless it should have had this many. */
#define EXPECTED_SURVIVORS 6
#define MOST_LEFT_BEHIND 1

static uint32_t kept(const struct fate *fate)
{
    return fate->died + fate->survived;
}

static bool is_brief(const struct fate *fate)
{
    return fate->passed > MOST_PASSED_PER_KEPT * kept(fate);
}

static bool lasts(const struct fate *fate)
{
    return fate->survived * MOST_SURVIVAL_DIVISOR >= kept(fate);
}

/* Only such a kind's chunk counts as a neighbour, since the fate of any other was foregone. */
static bool has_few_survivors(const struct fate *fate)
{
    return fate->survived > 0 && !lasts(fate);
}

static void look_along(const struct fate *fates, const struct witness *row, size_t count,
                       size_t from, int step, struct neighbours *found)
{
    unsigned seen = 0;
    for (size_t i = from + step; i < count && seen < NEIGHBOURS_PER_SIDE; i += step) {
        if (has_few_survivors(&fates[row[i].kind])) {
            seen++;
            found->surviving += row[i].survived;
        }
    }
    found->count += seen;
}

void fates_compare(struct fate *fates, const struct witness *row, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct fate *fate = &fates[row[i].kind];
        if (row[i].survived) {
            look_along(fates, row, count, i, -1, &fate->before);
            look_along(fates, row, count, i, 1, &fate->after);
            continue;
        }
        struct neighbours found = {0};
        look_along(fates, row, count, i, -1, &found);
        look_along(fates, row, count, i, 1, &found);
        if (found.count > 0) {
            fate->accompanied++;
            fate->left_behind += found.surviving == found.count;
        }
    }
}

float fates_survival(const struct fate *fates, size_t count)
{
    size_t all = 0, survived = 0;
    for (const struct fate *fate = fates; fate < fates + count; fate++) {
        if (has_few_survivors(fate)) {
            all += kept(fate);
            survived += fate->survived;
        }
    }
    return all ? (float)survived / (float)all : 0;
}

static float surviving_share(struct neighbours side)
{
    return side.count ? (float)side.surviving / (float)side.count : 0;
}

/*
 * The sides weigh the same, however often each was seen.  A group's first or last member has the
 * rest on one side only, and that may be the side which the ends of rows cut off more often.
 */
static bool survives_with_neighbours(const struct fate *fate, float survival)
{
    float least = survival + LEAST_LIFT * (1 - survival);
    int sides = (fate->before.count > 0) + (fate->after.count > 0);
    return surviving_share(fate->before) + surviving_share(fate->after) > least * (float)sides;
}

/* Wrongly in a group, a rare kind only spreads it a little.  Wrongly out, it pins its own pages. */
static bool may_be_rare_member(const struct fate *fate, float survival)
{
    return 2 * fate->accompanied > fate->died && fate->left_behind <= MOST_LEFT_BEHIND &&
           (float)fate->died * survival < EXPECTED_SURVIVORS;
}

enum lifetime fate_lifetime(const struct fate *fate, float survival)
{
    if (is_brief(fate))
        return LIFETIME_BRIEF;
    if (kept(fate) == 0)
        return LIFETIME_UNKNOWN;
    if (lasts(fate))
        return LIFETIME_LASTING;
    if (fate->survived == 0)
        return may_be_rare_member(fate, survival) ? LIFETIME_GROUPED : LIFETIME_BURST;
    return survives_with_neighbours(fate, survival) ? LIFETIME_GROUPED : LIFETIME_ALONE;
}
