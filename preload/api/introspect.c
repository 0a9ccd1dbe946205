/*
 * glibc's calls for tuning the heap and asking about it.
 *
 * The answers cover the contexts, the private jemalloc and, once anything has been passed to
 * it, the system allocator.  Under MCXT_POLICY=system with no rules they are the system's own.
 */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>

#include "api/process.h"
#include "api/release.h"
#include "foreign/jemalloc.h"
#include "foreign/system.h"
#include "heap/heap.h"
#include "modes/report/snapshot.h"
#include "pages/page_cache.h"
#include "pages/page_heap.h"

static bool is_switched_off(void)
{
    process_start();
    if (process.settings.policy != POLICY_SYSTEM)
        return false;
    system_start();
    return !process.has_rules;
}

/* `pad` is for the top of a heap that grows with sbrk(), and the shim's has none. */
MCXT_EXPORT int malloc_trim(size_t pad)
{
    bool trimmed = false;
    release_deferred();
    if (gate_enter_within(GATE_LONG_WAIT_MS)) {
        trimmed |= heap_trim();
        trimmed |= page_cache_trim();
        trimmed |= jemalloc_trim();
        gate_leave();
    }
    trimmed |= system_malloc_trim(pad) != 0;
    return trimmed;
}

/* The rest tune what the shim does not have.  The system allocator checks their range. */
MCXT_EXPORT int mallopt(int parameter, int value)
{
    if (is_switched_off())
        return system_mallopt(parameter, value);
    if (parameter == M_TRIM_THRESHOLD && gate_enter_within(GATE_LONG_WAIT_MS)) {
        page_cache_set_floor(value < 0 ? PTRDIFF_MAX : (size_t)value);
        gate_leave();
    } else if (parameter == M_PERTURB) {
        process_set_perturb_byte((uint8_t)value);
    }
    return system_mallopt(parameter, value);
}

struct usage {
    struct block_totals blocks;
    struct page_usage pages;
    struct jemalloc_usage jemalloc;
};

/* All zero if the gate refuses.  As in glibc, what other threads have cached counts as in use. */
static struct usage survey(void)
{
    if (!gate_enter_within(GATE_LONG_WAIT_MS))
        return (struct usage){0};
    heap_flush_own_cache();
    struct usage usage = {snapshot_blocks(), pages_usage(), jemalloc_usage()};
    gate_leave();
    return usage;
}

/* As in glibc, `arena` is `uordblks` plus `fordblks`, and mappings are counted apart. */
static struct mallinfo2 summarise(struct usage usage)
{
    struct block_totals blocks = usage.blocks;
    struct page_usage pages = usage.pages;
    struct jemalloc_usage jemalloc = usage.jemalloc;
    size_t large = pages.cut_bytes - min_size(pages.cut_bytes, blocks.block_bytes);
    size_t live = blocks.live_bytes + large + jemalloc.live_bytes;
    size_t held = max_size(blocks.resident_bytes, blocks.live_bytes) + large + pages.cached_bytes +
                  max_size(jemalloc.held_bytes, jemalloc.live_bytes);

    struct mallinfo2 info = system_mallinfo2();
    info.arena += held;
    info.ordblks += blocks.roomy_count;
    info.hblks += pages.mapping_count;
    info.hblkhd += pages.mapping_bytes;
    info.uordblks += live;
    info.fordblks += held - live;
    info.keepcost += pages.cached_bytes;
    return info;
}

static struct mallinfo2 measure(void)
{
    return is_switched_off() ? system_mallinfo2() : summarise(survey());
}

MCXT_EXPORT struct mallinfo2 mallinfo2(void)
{
    return measure();
}

/* The fields wrap, as glibc's do. */
MCXT_EXPORT struct mallinfo mallinfo(void)
{
    struct mallinfo2 info = measure();
    return (struct mallinfo){
        .arena = (int)info.arena,
        .ordblks = (int)info.ordblks,
        .smblks = (int)info.smblks,
        .hblks = (int)info.hblks,
        .hblkhd = (int)info.hblkhd,
        .fsmblks = (int)info.fsmblks,
        .uordblks = (int)info.uordblks,
        .fordblks = (int)info.fordblks,
        .keepcost = (int)info.keepcost,
    };
}

/* This and the next keep glibc's layout, for the scripts that read it, with one arena. */
MCXT_EXPORT void malloc_stats(void)
{
    if (is_switched_off()) {
        system_malloc_stats();
        return;
    }
    struct usage usage = survey();
    struct mallinfo2 info = summarise(usage);
    struct page_usage pages = usage.pages;
    /* fprintf() is a cancellation point, and glibc's malloc_stats() is not. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    (void)fprintf(stderr,
                  "Arena 0:\nsystem bytes     = %10zu\nin use bytes     = %10zu\n"
                  "Total (incl. mmap):\nsystem bytes     = %10zu\nin use bytes     = %10zu\n"
                  "max mmap regions = %10zu\nmax mmap bytes   = %10zu\n",
                  info.arena, info.uordblks, info.arena + info.hblkhd, info.uordblks + info.hblkhd,
                  pages.peak_mapping_count, pages.peak_mapping_bytes);
    pthread_setcancelstate(cancel_state, NULL);
}

static void print_free_xml(FILE *stream, const struct mallinfo2 *info)
{
    (void)fprintf(stream,
                  "<total type=\"fast\" count=\"0\" size=\"0\"/>\n"
                  "<total type=\"rest\" count=\"%zu\" size=\"%zu\"/>\n",
                  info->ordblks, info->fordblks);
}

static void print_system_xml(FILE *stream, const struct mallinfo2 *info, size_t peak)
{
    (void)fprintf(stream,
                  "<system type=\"current\" size=\"%zu\"/>\n<system type=\"max\" size=\"%zu\"/>\n"
                  "<aspace type=\"total\" size=\"%zu\"/>\n"
                  "<aspace type=\"mprotect\" size=\"%zu\"/>\n",
                  info->arena, max_size(peak, info->arena), info->arena, info->arena);
}

MCXT_EXPORT int malloc_info(int options, FILE *stream)
{
    if (is_switched_off())
        return system_malloc_info(options, stream);
    if (options != 0)
        return EINVAL; /* What glibc does, though its manual page says -1 and errno. */
    struct usage usage = survey();
    struct mallinfo2 info = summarise(usage);
    size_t peak = usage.pages.peak_cut_bytes;
    (void)fputs("<malloc version=\"1\">\n<heap nr=\"0\">\n<sizes>\n</sizes>\n", stream);
    print_free_xml(stream, &info);
    print_system_xml(stream, &info, peak);
    (void)fputs("</heap>\n", stream);
    print_free_xml(stream, &info);
    (void)fprintf(stream, "<total type=\"mmap\" count=\"%zu\" size=\"%zu\"/>\n", info.hblks,
                  info.hblkhd);
    print_system_xml(stream, &info, peak);
    (void)fputs("</malloc>\n", stream);
    return 0;
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): glibc's other names for the same calls. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
MCXT_EXPORT int __libc_mallopt(int, int) ALIAS_OF(mallopt);
MCXT_EXPORT struct mallinfo __libc_mallinfo(void) ALIAS_OF(mallinfo);
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */
