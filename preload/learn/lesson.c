#include "learn/lesson.h"

#include "base/os.h"
#include "learn/survey.h"
#include "pages/ledger.h"
#include "site/site_numbers.h"

/* Fewer rows with survivors could be one lasting structure, made in one go. */
#define LEAST_SURVIVING_ROWS 3

/* With fewer rows than this, a burst may seem to have no survivors by chance. */
#define LEAST_BARREN_ROWS 192

/* Fewer samples of a kind change nothing that an earlier drop has taught. */
#define LEAST_SAMPLES_TO_LEAVE 8

/* With fewer, a kind's lifetime is not reported. */
#define LEAST_SAMPLES_TO_REPORT 8

/* The cohort costs time, so it must promise to pin less than this, and to gain this much. */
#define MOST_PINNED_AFTER 0.9F
#define LEAST_GAIN_BYTES MIB
#define LEAST_GAIN_OF_TOP 0.01F

/* After a wrong lesson none is drawn for two bursts, and for twice as many after the next. */
#define MOST_MISTAKES 6

_Atomic uint16_t lesson_bands;

static struct {
    enum outcome {
        UNTESTED,
        RIGHT,
        WRONG
    } outcome; /* of the cohort, in the latest drop */
    unsigned mistakes, bursts_to_rest;
} record;

static uint32_t kinds_in_band[SIZE_BANDS]; /* of the cohort */

/* Twice the most sites that there can be, so that a search is short. */
#define SUMMARY_SLOTS ((size_t)2 * SURVEY_KINDS)

/* What is to be reported of a site. */
struct summary {
    struct site_node *site; /* NULL if the slot is empty */
    size_t most_bytes;      /* of any one of its kinds */
    struct site_lesson latest;
};

struct verdicts {
    struct fate fates[SURVEY_KINDS];
    uint8_t lifetimes[SURVEY_KINDS];
    size_t rows, surviving_rows;
    size_t cohort_rows; /* with a survivor of a kind that was in the cohort during the burst */
    struct summary summaries[SUMMARY_SLOTS]; /* by a hash of the site */
};

/* The samples of the kinds that survive in groups. */
struct members {
    size_t count, bytes;
    size_t all_bytes; /* of any kind */
    size_t surviving_bytes, surviving_rows;
    size_t pinned_bytes; /* on a slab's page that is still resident */
    size_t passed_bytes; /* that died before the top */
    size_t cohort_bytes; /* of kinds that were in the cohort during the burst */
    size_t stray_bytes;  /* of any other such kind, that survived */
    size_t pairs, edges; /* of neighbours, and those of which just one survived */
};

static void count_fates(struct verdicts *verdicts, const struct survey_row *row)
{
    bool has_survivor = false, has_one_in_cohort = false;
    for (const struct witness *sample = row->samples; sample < row->samples + row->count;
         sample++) {
        verdicts->fates[sample->kind].survived += sample->survived;
        verdicts->fates[sample->kind].died += !sample->survived;
        has_survivor |= sample->survived;
        has_one_in_cohort |= sample->survived && survey_kinds()[sample->kind].was_in_cohort;
    }
    verdicts->rows += row->count > 0;
    verdicts->surviving_rows += has_survivor;
    verdicts->cohort_rows += has_one_in_cohort;
}

static void judge(struct verdicts *verdicts)
{
    struct survey_row row;
    for (size_t index = 0; survey_read(index, &row); index++)
        count_fates(verdicts, &row);
    for (size_t index = 0; survey_read(index, &row); index++)
        fates_compare(verdicts->fates, row.samples, row.count);
    float survival = fates_survival(verdicts->fates, SURVEY_KINDS);
    for (size_t i = 0; i < SURVEY_KINDS; i++) {
        verdicts->fates[i].passed = survey_kinds()[i].passed;
        verdicts->lifetimes[i] = (uint8_t)fate_lifetime(&verdicts->fates[i], survival);
    }
}

static void count_members(const struct verdicts *verdicts, const struct survey_row *row,
                          struct members *members)
{
    const struct witness *last = NULL;
    size_t surviving_before = members->surviving_bytes;
    for (size_t i = 0; i < row->count; i++) {
        const struct witness *sample = &row->samples[i];
        const struct kind *kind = &survey_kinds()[sample->kind];
        members->all_bytes += kind->size;
        if (verdicts->lifetimes[sample->kind] != LIFETIME_GROUPED) {
            members->stray_bytes += kind->was_in_cohort && sample->survived ? kind->size : 0;
            continue;
        }
        bool is_pinned = sample->survived || page_size_class(row->chunks[i]);
        members->count++;
        members->bytes += kind->size;
        members->surviving_bytes += sample->survived ? kind->size : 0;
        members->pinned_bytes += is_pinned ? kind->size : 0;
        members->passed_bytes += (size_t)kind->size * kind->passed / kind->samples;
        members->cohort_bytes += kind->was_in_cohort ? kind->size : 0;
        members->pairs += last != NULL;
        members->edges += last && last->survived != sample->survived;
        last = sample;
    }
    members->surviving_rows += members->surviving_bytes > surviving_before;
}

static float ratio(size_t part, size_t whole)
{
    return (float)part / (float)whole;
}

/*
 * In order of birth, a page is pinned if it starts within a run of survivors, or one starts in it.
 * Runs start at random, and the holes of members that have passed spread them out.
 */
static float pinned_share_in_cohort(const struct members *members)
{
    float survival = ratio(members->surviving_bytes, members->bytes);
    float runs_per_page = ratio(members->count * os_page_size(), members->bytes) *
                          ratio(members->edges, 2 * members->pairs + 1);
    float has_no_run = 1 / (1 + runs_per_page + runs_per_page * runs_per_page / 2);
    return survival * ratio(members->bytes + members->passed_bytes, members->bytes) +
           (1 - survival) * (1 - has_no_run);
}

/* Where groups are rare, a drop often shows too few of them to tell a right lesson from a wrong. */
static bool leaves_cohort_in_doubt(const struct verdicts *verdicts)
{
    return verdicts->cohort_rows > 0 && verdicts->cohort_rows < LEAST_SURVIVING_ROWS;
}

static enum outcome outcome_of(const struct verdicts *verdicts, const struct members *members)
{
    if (verdicts->surviving_rows < LEAST_SURVIVING_ROWS || leaves_cohort_in_doubt(verdicts))
        return UNTESTED;
    if (members->stray_bytes > members->surviving_bytes)
        return WRONG;
    return members->cohort_bytes > members->bytes / 2 ? RIGHT : UNTESTED;
}

/* What slabs would pin cannot be seen once the members have left them, so a cohort stays. */
static bool is_worth_a_cohort(const struct members *members, size_t top_bytes)
{
    if (members->surviving_rows < LEAST_SURVIVING_ROWS || record.bursts_to_rest > 0)
        return false;
    if (members->cohort_bytes > members->bytes / 2)
        return true;
    float before = ratio(members->pinned_bytes, members->bytes);
    float after = pinned_share_in_cohort(members);
    float gain = (before - after) * ratio(members->bytes, members->all_bytes);
    return after <= MOST_PINNED_AFTER * before && gain >= LEAST_GAIN_OF_TOP &&
           gain * (float)top_bytes >= (float)LEAST_GAIN_BYTES;
}

static void set_membership(const struct kind *kind, bool is_member)
{
    _Atomic uint16_t *bands = &kind->site->cohort_bands;
    uint16_t band = (uint16_t)(1U << kind->band);
    if (is_member == ((*bands & band) != 0))
        return;
    *bands ^= band;
    if (is_member ? kinds_in_band[kind->band]++ == 0 : --kinds_in_band[kind->band] == 0)
        lesson_bands ^= band;
    site_version++;
}

static void teach(const struct verdicts *verdicts, bool has_cohort)
{
    bool is_telling =
        verdicts->surviving_rows >= LEAST_SURVIVING_ROWS || verdicts->rows >= LEAST_BARREN_ROWS;
    for (size_t i = 0; i < SURVEY_KINDS; i++) {
        const struct kind *kind = &survey_kinds()[i];
        if (has_cohort && verdicts->lifetimes[i] == LIFETIME_GROUPED)
            set_membership(kind, true);
        else if (is_telling && kind->samples + kind->passed >= LEAST_SAMPLES_TO_LEAVE)
            set_membership(kind, false);
    }
}

/* The same drop may have been judged otherwise while it was under way. */
static void keep_last_lesson(void)
{
    for (const struct kind *kind = survey_kinds(); kind < survey_kinds() + SURVEY_KINDS; kind++)
        if (kind->site)
            set_membership(kind, kind->was_in_cohort);
}

static struct site_node *reported_site(const struct kind *kind)
{
    return kind->site ? site_stand_in(kind->site) : NULL;
}

static size_t sampled_bytes(const struct kind *kind)
{
    return (size_t)kind->size * (kind->samples + kind->passed);
}

/* A rare kind with no survivors is only presumed to be in a group. */
static bool is_well_founded(const struct verdicts *verdicts, size_t index)
{
    const struct kind *kind = &survey_kinds()[index];
    return kind->samples + kind->passed >= LEAST_SAMPLES_TO_REPORT &&
           (verdicts->lifetimes[index] != LIFETIME_GROUPED || verdicts->fates[index].survived > 0);
}

static struct summary *summary_of(struct verdicts *verdicts, struct site_node *site)
{
    size_t slot = (uintptr_t)site * UINT64_C(0x9E3779B97F4A7C15) >> 32;
    for (;; slot++) {
        struct summary *summary = &verdicts->summaries[slot % SUMMARY_SLOTS];
        if (!summary->site)
            *summary = (struct summary){site, 0, {site_lesson(site).lifetime, site->cohort_bands}};
        if (summary->site == site)
            return summary;
    }
}

/* The kind with most bytes speaks for its site.  If it cannot, an earlier lifetime stands. */
static void summarise_kind(struct verdicts *verdicts, size_t index)
{
    const struct kind *kind = &survey_kinds()[index];
    struct site_node *site = reported_site(kind);
    if (!site)
        return;
    struct summary *summary = summary_of(verdicts, site);
    summary->latest.in_cohort |= kind->site->cohort_bands != 0;
    if (sampled_bytes(kind) <= summary->most_bytes)
        return;
    summary->most_bytes = sampled_bytes(kind);
    summary->latest.lifetime =
        is_well_founded(verdicts, index) ? verdicts->lifetimes[index] : site_lesson(site).lifetime;
}

/* A site's record may make the ledger grow, so this is not done under survey_lock. */
static void report_sites(const struct verdicts *verdicts)
{
    for (size_t i = 0; i < SUMMARY_SLOTS; i++)
        if (verdicts->summaries[i].site)
            site_set_lesson(verdicts->summaries[i].site, verdicts->summaries[i].latest);
}

static void learn_from_survey(struct verdicts *verdicts, size_t top_bytes)
{
    judge(verdicts);
    struct members members = {0};
    struct survey_row row;
    for (size_t index = 0; survey_read(index, &row); index++)
        count_members(verdicts, &row, &members);
    record.outcome = outcome_of(verdicts, &members);
    bool has_cohort = is_worth_a_cohort(&members, top_bytes);
    if (!has_cohort && leaves_cohort_in_doubt(verdicts))
        keep_last_lesson();
    else
        teach(verdicts, has_cohort);
    for (size_t i = 0; ledger && i < SURVEY_KINDS; i++)
        summarise_kind(verdicts, i);
}

void lesson_draw(size_t top_bytes)
{
    struct verdicts *verdicts = os_map(sizeof *verdicts);
    if (!verdicts)
        return;
    lock_acquire(&survey_lock);
    learn_from_survey(verdicts, top_bytes);
    lock_release(&survey_lock);
    if (ledger)
        report_sites(verdicts);
    os_unmap(verdicts, sizeof *verdicts);
}

/* Where two kinds of burst take turns at the same sites, each lesson would be wrong for the next.
 */
void lesson_start_burst(void)
{
    record.bursts_to_rest -= record.bursts_to_rest > 0;
    if (record.outcome == WRONG) {
        record.mistakes += record.mistakes < MOST_MISTAKES;
        record.bursts_to_rest = 1U << record.mistakes;
    } else if (record.outcome == RIGHT) {
        record.mistakes -= record.mistakes > 0;
    }
    record.outcome = UNTESTED;
}
