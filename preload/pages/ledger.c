#include "pages/ledger.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/text.h"
#include "pages/live_file.h"

/* A heap needs a 500th of its size.  The rest of this stays a hole, and is never accessible. */
#define MEMORY_DIVISOR 256
#define ADDRESS_SPACE_DIVISOR 128
#define LEAST_CAPACITY (256 * KIB)
#define MOST_CAPACITY (4096 * MIB)

struct ledger_header *ledger;
struct lock ledger_lock;

static struct live_file file;

struct copy {
    uint64_t *words;
    size_t size;
};

/*
 * A signal handler may fork at any point in this file, and its child then carries on from there.
 * So the child is given the pages that were being made accessible, and the record that was begun.
 */
static struct {
    size_t capacity, accessible;
    size_t promised; /* what `accessible` is, or is about to be */
    _Atomic size_t used;
    size_t pending; /* the size of the record that has been begun */
    bool is_file, is_full, is_parents;
    struct copy copy; /* during a fork */
} state;

static size_t choose_capacity(void)
{
    struct sysinfo system;
    struct rlimit limit;
    size_t capacity = MOST_CAPACITY;
    if (syscall(SYS_sysinfo, &system) == 0)
        capacity = min_size(capacity, system.totalram / MEMORY_DIVISOR * system.mem_unit);
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        capacity = min_size(capacity, limit.rlim_cur / ADDRESS_SPACE_DIVISOR);
    return align_up(max_size(capacity, LEAST_CAPACITY), os_page_size());
}

static bool make_accessible(size_t size)
{
    size = align_up(size, os_page_size());
    if (size <= state.accessible)
        return true;
    if (size > state.capacity)
        return false;
    char *start = (char *)ledger + state.accessible;
    size_t more = size - state.accessible;
    state.promised = size;
    if (state.is_file ? !live_file_open_pages(start, more)
                      : syscall(SYS_mprotect, start, more, PROT_READ | PROT_WRITE) != 0)
        return false;
    state.accessible = size;
    return true;
}

/* At `address`, in place of what is there, unless that is NULL. */
static void *reserve_private(void *address, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
    void *start = (void *)syscall(SYS_mmap, address, size, PROT_NONE, flags, -1, 0L);
    if (start == MAP_FAILED)
        return NULL;
    os_forbid_huge_pages(start, size);
    return start;
}

static bool start_in_file(const struct ledger_options *options)
{
    file.variable = options->variable;
    file.folder = options->folder;
    file.suffix = "live";
    ledger = live_file_create(&file, NULL, &state.capacity);
    state.is_file = ledger != NULL;
    if (!ledger || make_accessible(sizeof *ledger))
        return ledger != NULL;
    live_file_abandon(&file, ENOSPC);
    os_unmap(ledger, state.capacity);
    state.is_file = false;
    ledger = NULL;
    return false;
}

static void start_in_memory(void)
{
    state.capacity = choose_capacity();
    ledger = reserve_private(NULL, state.capacity);
    if (ledger && !make_accessible(sizeof *ledger)) {
        os_unmap(ledger, state.capacity);
        ledger = NULL;
    }
}

/* This comes last, so that a reader takes the file whole or not at all. */
static void write_magic(void)
{
    uint64_t magic;
    memcpy(&magic, LEDGER_MAGIC, sizeof magic);
    __atomic_store_n((uint64_t *)ledger, magic, __ATOMIC_RELEASE);
}

static void write_header(const struct ledger_options *options)
{
    state.used = sizeof *ledger;
    *ledger = (struct ledger_header){.version = LEDGER_VERSION,
                                     .first_record = sizeof *ledger,
                                     .used = sizeof *ledger,
                                     .pid = (uint32_t)getpid(),
                                     .flags = options->flags,
                                     .policy = options->policy,
                                     .point_stride = POINT_STRIDE,
                                     .decay_ms = options->decay_ms};
    text_format(ledger->program, sizeof ledger->program, "%s", options->program);
    write_magic();
}

void ledger_start(const struct ledger_options *options)
{
    int saved = errno;
    state.capacity = choose_capacity();
    if (!(options->folder && start_in_file(options)) && options->is_needed)
        start_in_memory();
    if (ledger)
        write_header(options);
    errno = saved;
}

/*
 * One refusal is final: a folder that is full would otherwise cost a system call for each sample.
 */
void *ledger_begin(enum ledger_kind kind, size_t size)
{
    int saved = errno;
    state.pending = align_up(size, sizeof(uint64_t));
    state.is_full = state.is_full || !make_accessible(state.used + state.pending);
    errno = saved;
    if (state.is_full) {
        SHARED_STORE(ledger->flags, ledger->flags | LEDGER_INCOMPLETE);
        return NULL;
    }
    struct ledger_record *record = (struct ledger_record *)((char *)ledger + state.used);
    *record = (struct ledger_record){kind, (uint32_t)state.pending};
    return record;
}

void ledger_commit(void)
{
    state.used += state.pending;
    __atomic_store_n(&ledger->used, state.used, __ATOMIC_RELEASE);
}

void *ledger_add(enum ledger_kind kind, const void *record, size_t size, const char *const *strings)
{
    const size_t header = sizeof(struct ledger_record);
    size_t total = size;
    for (const char *const *string = strings; string && *string; string++)
        total += strlen(*string) + 1;
    lock_acquire(&ledger_lock);
    char *copy = ledger_begin(kind, total);
    if (copy) {
        char *next = mempcpy(copy + header, (const char *)record + header, size - header);
        for (; strings && *strings; strings++)
            next = mempcpy(next, *strings, strlen(*strings) + 1);
        ledger_commit();
    }
    lock_release(&ledger_lock);
    return copy;
}

size_t ledger_used(void)
{
    return atomic_load_explicit(&state.used, memory_order_acquire);
}

size_t ledger_private_bytes(void)
{
    return state.is_file ? 0 : ledger_used();
}

void *ledger_next(const void *record, enum ledger_kind kind, size_t least_size)
{
    size_t used = ledger_used(), offset = sizeof *ledger;
    if (record)
        offset = (size_t)((const char *)record - (char *)ledger) +
                 ((const struct ledger_record *)record)->size;
    while (offset < used && offset % sizeof(uint64_t) == 0) {
        struct ledger_record *next = (struct ledger_record *)((char *)ledger + offset);
        size_t size = SHARED_LOAD(next->size);
        if (size == 0 || size > used - offset)
            break;
        if (next->kind == kind && size >= least_size)
            return next;
        offset += size;
    }
    return NULL;
}

/* The parent goes on writing to its file, so the child cannot wait to copy it. */
void ledger_before_fork(void)
{
    struct copy copy = {state.is_file ? os_map(state.promised) : NULL, state.promised};
    for (size_t i = 0; copy.words && i < state.accessible / sizeof *copy.words; i++)
        copy.words[i] = SHARED_LOAD(((uint64_t *)ledger)[i]);
    state.copy = copy;
}

static bool continue_in_own_file(struct copy copy)
{
    state.accessible = 0;
    if (!live_file_create(&file, ledger, &state.capacity))
        return false;
    state.is_parents = false;
    if (!make_accessible(copy.size)) {
        live_file_abandon(&file, ENOSPC);
        return false;
    }
    ((struct ledger_header *)copy.words)->pid = (uint32_t)getpid();
    size_t magic = sizeof ledger->magic;
    memcpy((char *)ledger + magic, (char *)copy.words + magic, copy.size - magic);
    write_magic();
    return true;
}

/*
 * Moving the copy into place needs no more memory.  It may need one more mapping than is allowed,
 * and then the kernel has changed nothing: what is there is made writable again, and not added to.
 */
static void continue_in_memory(struct copy copy)
{
    state.is_file = false;
    if (syscall(SYS_mremap, copy.words, copy.size, copy.size, MREMAP_MAYMOVE | MREMAP_FIXED,
                ledger) == -1) {
        os_unmap(copy.words, copy.size);
        syscall(SYS_mprotect, ledger, copy.size, PROT_READ | PROT_WRITE);
        state.is_full = true;
        return;
    }
    state.is_parents = false;
    state.accessible = copy.size;
    if (state.capacity > copy.size &&
        !reserve_private((char *)ledger + copy.size, state.capacity - copy.size))
        state.is_full = true;
}

void ledger_after_fork(bool in_child)
{
    int saved = errno;
    struct copy copy = state.copy;
    state.copy.words = NULL;
    state.is_parents |= in_child && state.is_file;
    if (in_child && state.is_file && !copy.words)
        state.is_full = true; /* It has to share the parent's, whose figures it will blur. */
    else if (in_child && state.is_file && !continue_in_own_file(copy))
        continue_in_memory(copy);
    else if (copy.words)
        os_unmap(copy.words, copy.size);
    errno = saved;
}

bool ledger_is_parents(void)
{
    return state.is_parents;
}

void ledger_finish(void)
{
    if (state.is_file)
        live_file_remove(&file);
}
