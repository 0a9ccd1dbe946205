/*
 * Counts a library's atomic writes by cache line, and prints a line of JSON at exit.
 *
 * With -fno-inline-atomics, gcc turns each atomic operation into a call of libatomic.  This file is
 * linked into the library in libatomic's place.  Unlike -fsanitize=thread that leaves plain loads
 * and stores alone, which matters to an allocator that goes by the clock.
 */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define LINE_BYTES 64
#define WORD_BYTES 4
#define LINE_WORDS (LINE_BYTES / WORD_BYTES)
#define TABLE_BITS 21
#define TABLE_LINES ((size_t)1 << TABLE_BITS)
#define MOST_PROBES 4096

/* The bounds of the library, from the linker. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _end[] __attribute__((visibility("hidden")));

/* Counts go by the word, because several variables may share the line and one must name it. */
struct line {
    _Atomic uintptr_t address;
    _Atomic uint64_t writers; /* a bit for each thread number, modulo 64 */
    _Atomic uint32_t first_writer;
    _Atomic uint32_t stores; /* the writes that read nothing */
    _Atomic bool is_shared;
    struct word {
        _Atomic uint32_t writes, locks;
        _Atomic uint32_t code; /* a place that writes it, as an offset in the library */
    } words[LINE_WORDS];
};

static struct line lines[TABLE_LINES];

static uint32_t thread_number(void)
{
    static _Atomic uint32_t given;
    static _Thread_local uint32_t own __attribute__((tls_model("initial-exec")));
    if (!own)
        own = ++given;
    return own;
}

/* This runs inside malloc, so it cannot use stdio. */
static _Noreturn void give_up(void)
{
    static const char message[] = "count_atomics: too many cache lines; raise TABLE_BITS\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(1);
}

static struct line *line_at(uintptr_t address)
{
    size_t home = (address / LINE_BYTES * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - TABLE_BITS);
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        struct line *line = &lines[(home + probe) % TABLE_LINES];
        uintptr_t found = line->address;
        if (!found && atomic_compare_exchange_strong(&line->address, &found, address))
            return line;
        if (found == address)
            return line;
    }
    give_up();
}

static void note_writer(struct line *line)
{
    uint32_t thread = thread_number();
    uint32_t first = line->first_writer;
    if (!first && atomic_compare_exchange_strong(&line->first_writer, &first, thread))
        first = thread;
    if (first != thread && !line->is_shared)
        line->is_shared = true;
    uint64_t bit = UINT64_C(1) << thread % 64;
    if (!(line->writers & bit))
        line->writers |= bit;
}

enum write_kind {
    WRITE_STORE,
    WRITE_UPDATE,
    WRITE_LOCK
};

static void note_write(const void *place, enum write_kind kind, const char *code)
{
    uintptr_t within = (uintptr_t)place % LINE_BYTES;
    struct line *line = line_at((uintptr_t)place - within);
    note_writer(line);
    struct word *word = &line->words[within / WORD_BYTES];
    word->writes++;
    if (kind == WRITE_STORE)
        line->stores++;
    if (kind == WRITE_LOCK)
        word->locks++;
    /* Who takes a lock says more about it than who releases it. */
    if (kind == WRITE_LOCK || !word->locks)
        atomic_store_explicit(&word->code, (uint32_t)(code - __ehdr_start), memory_order_relaxed);
}

/* Both ways into a lock of base/lock.h find four bytes of zero, and write with acquire order. */
static enum write_kind kind_of_update(size_t bytes, uint64_t found, int order)
{
    return bytes == 4 && found == 0 && order == memory_order_acquire ? WRITE_LOCK : WRITE_UPDATE;
}

/* The compiler reserves libatomic's names, so they are given only to the assembler. */
#define STAND_IN(result, name, bytes, parameters)                                                  \
    __attribute__((visibility("hidden")))                                                          \
    result name##_##bytes parameters __asm__("__atomic_" #name "_" #bytes);                        \
    result name##_##bytes parameters

#define NOTE_WRITE(place, kind) note_write(place, kind, __builtin_return_address(0))

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define DEFINE_UPDATE(name, builtin, bytes, type)                                                  \
    STAND_IN(type, name, bytes, (type * place, type value, int order))                             \
    {                                                                                              \
        type found = builtin(place, value, __ATOMIC_SEQ_CST);                                      \
        NOTE_WRITE(place, kind_of_update(bytes, found, order));                                    \
        return found;                                                                              \
    }

/* A comparison that fails counts as a write, since it takes the line from other cores too. */
#define DEFINE_ATOMICS(bytes, type)                                                                \
    STAND_IN(type, load, bytes, (const type *place))                                               \
    {                                                                                              \
        return __atomic_load_n(place, __ATOMIC_SEQ_CST);                                           \
    }                                                                                              \
    STAND_IN(void, store, bytes, (type * place, type value))                                       \
    {                                                                                              \
        __atomic_store_n(place, value, __ATOMIC_SEQ_CST);                                          \
        NOTE_WRITE(place, WRITE_STORE);                                                            \
    }                                                                                              \
    STAND_IN(bool, compare_exchange, bytes,                                                        \
             (type * place, type * expected, type value, int order))                               \
    {                                                                                              \
        bool is_done = __atomic_compare_exchange_n(place, expected, value, false,                  \
                                                   __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);            \
        NOTE_WRITE(place, is_done ? kind_of_update(bytes, *expected, order) : WRITE_UPDATE);       \
        return is_done;                                                                            \
    }                                                                                              \
    DEFINE_UPDATE(exchange, __atomic_exchange_n, bytes, type)                                      \
    DEFINE_UPDATE(fetch_add, __atomic_fetch_add, bytes, type)                                      \
    DEFINE_UPDATE(fetch_sub, __atomic_fetch_sub, bytes, type)                                      \
    DEFINE_UPDATE(fetch_and, __atomic_fetch_and, bytes, type)                                      \
    DEFINE_UPDATE(fetch_or, __atomic_fetch_or, bytes, type)                                        \
    DEFINE_UPDATE(fetch_xor, __atomic_fetch_xor, bytes, type)
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_ATOMICS(1, uint8_t)
DEFINE_ATOMICS(2, uint16_t)
DEFINE_ATOMICS(4, uint32_t)
DEFINE_ATOMICS(8, uint64_t)

/* A count, and the word that it is named after. */
struct spot {
    uint64_t count;
    const struct line *line;
    size_t word;
};

struct summary {
    uint64_t locks, shared_writes, shared_stores;
    struct spot hottest_line, hottest_static_lock;
};

static bool is_in_library(uintptr_t address)
{
    return address >= (uintptr_t)__ehdr_start && address < (uintptr_t)_end;
}

static void keep_hotter(struct spot *hottest, struct spot other)
{
    if (other.count > hottest->count)
        *hottest = other;
}

static void summary_add(struct summary *summary, const struct line *line)
{
    struct spot whole = {.line = line};
    for (size_t i = 0; i < LINE_WORDS; i++) {
        const struct word *word = &line->words[i];
        summary->locks += word->locks;
        whole.count += word->writes;
        if (word->writes > line->words[whole.word].writes)
            whole.word = i;
        if (line->is_shared && is_in_library(line->address))
            keep_hotter(&summary->hottest_static_lock, (struct spot){word->locks, line, i});
    }
    if (line->is_shared) {
        summary->shared_writes += whole.count;
        summary->shared_stores += line->stores;
        keep_hotter(&summary->hottest_line, whole);
    }
}

/* `data` is the word's offset in the library, or 0 if it is elsewhere. */
static void print_spot(const char *key, struct spot spot)
{
    if (!spot.line)
        return;
    uintptr_t address = spot.line->address + spot.word * WORD_BYTES;
    printf(", \"%s\": {\"count\": %" PRIu64 ", \"writers\": %d, \"data\": %" PRIuPTR
           ", \"code\": %" PRIu32 "}",
           key, spot.count, __builtin_popcountll(spot.line->writers),
           is_in_library(address) ? address - (uintptr_t)__ehdr_start : 0,
           spot.line->words[spot.word].code);
}

__attribute__((destructor)) static void print_summary(void)
{
    struct summary summary = {0};
    for (size_t i = 0; i < TABLE_LINES; i++)
        if (lines[i].address)
            summary_add(&summary, &lines[i]);
    printf("{\"locks\": %" PRIu64 ", \"shared_writes\": %" PRIu64, summary.locks,
           summary.shared_writes);
    printf(", \"shared_stores\": %" PRIu64, summary.shared_stores);
    print_spot("hottest_line", summary.hottest_line);
    print_spot("hottest_static_lock", summary.hottest_static_lock);
    puts("}");
}
