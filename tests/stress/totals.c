#include "totals.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <sys/mman.h>

#include "pages/ledger_format.h"
#include "support.h"

/* libc keeps a little for each thread whose stack it has cached. */
#define MOST_KEPT_BY_LIBC ((int64_t)(32 * KIB))

/* The background thread may have the cache just when a trim wants it.  A drift would stay. */
#define TRIMS 50
#define MICROSECONDS_BETWEEN_TRIMS 20000

struct sums {
    int64_t in_caches, in_blocks;
};

static const struct ledger_header *map_own_file(const char *folder)
{
    char pattern[PATH_MAX];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/mcxt-%d-*.live", folder, getpid());
    REQUIRE(glob(pattern, 0, NULL, &found) == 0, "there is no %s", pattern);
    int descriptor = open(found.gl_pathv[0], O_RDONLY);
    REQUIRE(descriptor >= 0, "%s: %s", pattern, strerror(errno));
    void *file =
        mmap(NULL, (size_t)lseek(descriptor, 0, SEEK_END), PROT_READ, MAP_SHARED, descriptor, 0);
    REQUIRE(file != MAP_FAILED, "%s: %s", pattern, strerror(errno));
    close(descriptor);
    globfree(&found);
    return file;
}

static int64_t live_in_blocks(const struct ledger_spans *record)
{
    int64_t bytes = 0;
    for (const struct ledger_span *span = record->spans; span < record->spans + LEDGER_SPANS_EACH;
         span++)
        bytes += span->start && span->kind == LEDGER_BLOCK ? span->live : 0;
    return bytes;
}

static struct sums add_up(const struct ledger_header *ledger)
{
    struct sums sums = {0};
    for (uint64_t offset = ledger->first_record; offset < ledger->used;) {
        const struct ledger_record *record = (const void *)((const char *)ledger + offset);
        if (record->kind == LEDGER_COUNTERS)
            sums.in_caches += (int64_t)((const struct ledger_counters *)record)->thread_cache_bytes;
        else if (record->kind == LEDGER_SPANS)
            sums.in_blocks += live_in_blocks((const struct ledger_spans *)record);
        offset += record->size;
    }
    return sums;
}

/* A trim empties the one cache that is left, but not the quarantine of MCXT_CHECK. */
static bool is_balanced(struct sums sums, bool has_quarantine)
{
    int64_t in_use = sums.in_blocks - sums.in_caches;
    return (has_quarantine || sums.in_caches == 0) && in_use >= 0 && in_use <= MOST_KEPT_BY_LIBC;
}

void totals_verify(void)
{
    const char *folder = getenv("MCXT_LIVE");
    if (!folder)
        return;
    const struct ledger_header *ledger = map_own_file(folder);
    struct sums sums;
    for (int trims = 1;; trims++) {
        malloc_trim(0);
        sums = add_up(ledger);
        if (is_balanced(sums, ledger->flags & LEDGER_CHECK))
            break;
        REQUIRE(trims < TRIMS, "of %" PRId64 " bytes in blocks, caches are said to have %" PRId64,
                sums.in_blocks, sums.in_caches);
        usleep(MICROSECONDS_BETWEEN_TRIMS);
    }
    REQUIRE(ledger->threads <= 1, "%" PRIu32 " threads are said to have a cache", ledger->threads);
    REQUIRE(ledger->refaulted_bytes <= ledger->returned_bytes, "more came back than was returned");
    printf("%" PRId64 " bytes in blocks, %" PRId64 " of them in caches\n", sums.in_blocks,
           sums.in_caches);
}
