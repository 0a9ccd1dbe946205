/*
 * The ledger, as a MCXT_LIVE file has it.  This is a stored format, which `mcxt stats` reads.
 * Within a version, all that may be added is kinds of record, flags, and fields: at the end of the
 * header or of a record, or in bytes that older files leave zero.
 *
 * It is a header and then records, up to `used`; the rest of the file is a hole.  Numbers are
 * little-endian, and a string ends with a NUL.  A record is whole before `used` takes it in, and
 * keeps its kind and size for good.  Fields that change do so in place, one at a time, under no
 * lock that a reader could take.
 */
#ifndef MCXT_LEDGER_FORMAT_H
#define MCXT_LEDGER_FORMAT_H

#include <stdint.h>

#define LEDGER_MAGIC "mcxtlive"
#define LEDGER_VERSION 1

enum ledger_flag {
    LEDGER_CHECK = 1,      /* MCXT_CHECK is on */
    LEDGER_INCOMPLETE = 2, /* it has run out of room, and lacks some spans, sites or samples */
    LEDGER_BACKGROUND = 4  /* MCXT_BACKGROUND is on */
};

struct ledger_header {
    char magic[8];
    uint32_t version;
    uint32_t first_record; /* its offset */
    uint64_t used;
    uint32_t pid; /* in its own namespace */
    uint32_t flags;
    uint32_t policy;       /* 0 to 6: auto, aset, generation, slab, bump, jemalloc, system */
    uint32_t point_stride; /* see struct ledger_tile */
    uint64_t cached_bytes;
    uint64_t metadata_bytes;
    char program[256];

    /*
     * In older files the first record starts here.  Those also lack the two fields below that are
     * marked "newer", and their blocks' live counts lag.
     */
    uint64_t returned_bytes;  /* of pages given back to the kernel, since the start or the fork */
    uint64_t refaulted_bytes; /* of pages taken from it in place of those */
    uint64_t elapsed_ms;      /* since then, when the page cache was last updated */
    uint64_t decay_ms;        /* MCXT_DECAY: 2^64 - 1 if it is unset, and 2^64 - 2 for never */
    uint32_t threads;         /* that have a cache */
    uint32_t unused;
};

enum ledger_kind {
    LEDGER_MODULE = 1,
    LEDGER_SITE,
    LEDGER_ARENA,
    LEDGER_MEMBER,
    LEDGER_RULE,
    LEDGER_COUNTERS,
    LEDGER_SPANS,
    LEDGER_TILE
};

struct ledger_record {
    uint32_t kind;
    uint32_t size; /* this struct included; a multiple of 8 */
};

struct ledger_module {
    struct ledger_record record;
    char strings[]; /* its name, its path, and its build ID in hexadecimal, which may be empty */
};

struct ledger_site {
    struct ledger_record record;
    uint32_t number; /* from 1.  After a dlclose() two numbers may have one ID */
    uint32_t depth;
    uint64_t id;
    struct {
        uint64_t module; /* the offset of its record */
        uint64_t offset;
    } frames[4];

    /* The latest that has been learned of it.  In older files the record ends before these. */
    uint8_t lifetime; /* 0 to 5: unknown, brief, burst, alone, grouped, lasting */
    uint8_t in_cohort;
    uint8_t unused[6];
};

struct ledger_arena {
    struct ledger_record record;
    uint32_t number;
    uint32_t rule; /* the index of the rule that chose it, plus 1; or 0 */
    char name[];   /* empty for a site's own */
};

/* The site's allocations are sent to the arena. */
struct ledger_member {
    struct ledger_record record;
    uint32_t arena;
    uint32_t site;
};

/* These come in order of precedence. */
struct ledger_rule {
    struct ledger_record record;
    uint32_t line;
    uint8_t policy;
    uint8_t in_program;
    uint8_t matched;
    uint8_t unused;
    char strings[]; /* its text, and its origin */
};

/* One for each thread, and used again after it exits.  Add them up modulo 2^64. */
struct ledger_counters {
    struct ledger_record record;
    struct {
        uint64_t calls, bytes;
    } served[7]; /* by policy */
    uint64_t jemalloc_frees, foreign_frees;
    uint64_t jemalloc_live_bytes;
    uint64_t thread_cache_bytes; /* newer: live to their blocks, but not the program's */
};

enum ledger_span_kind {
    LEDGER_BLOCK = 1,
    LEDGER_LARGE,   /* one chunk, which is not sampled but known exactly */
    LEDGER_JEMALLOC /* a range that the private jemalloc has mapped; only `start` and `size` hold */
};

struct ledger_span {
    uint64_t start; /* 0 in an entry that is not in use */
    uint64_t size;
    union {
        struct {
            uint32_t live;     /* a block: with what threads have cached */
            uint32_t resident; /* as far as the shim knows, which errs on the high side */
        };
        uint64_t requested; /* a large chunk */
    };
    union {
        uint32_t site;  /* a large chunk: its number, or 0 */
        uint32_t empty; /* newer; a block: its resident pages that were empty when last counted */
    };
    uint16_t arena;
    uint8_t kind;
    uint8_t type; /* a policy from aset to bump */
};

#define LEDGER_SPANS_EACH 128

struct ledger_spans {
    struct ledger_record record;
    struct ledger_span spans[LEDGER_SPANS_EACH];
};

/* A prime near 4096 times the golden ratio, so that points fall evenly on all parts of a page. */
#define POINT_STRIDE 6637

#define LEDGER_TILE_POINTS 512

/*
 * Every address that is a multiple of `point_stride` is a point.  A live chunk in a block is a
 * sample if a point lies within `space` bytes of its start, and is noted at the first such point.
 * So it stands for point_stride / space chunks, or for itself alone if that is less than 1.
 *
 *    63         44 43       29 28      16 15     0
 *   |    site     |  space/8  |   lead   |  slack |      or 0, for no sample
 *
 * The chunk starts `lead` bytes before the point.  It takes `space` bytes, header included, of
 * which `slack` were not asked for.  Site 0 is one that the ledger had no room for.
 */
struct ledger_tile {
    struct ledger_record record;
    uint64_t first_point; /* its address, divided by the stride */
    uint64_t samples[LEDGER_TILE_POINTS];
};

#endif
