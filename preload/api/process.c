#include "api/process.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "api/fork.h"
#include "foreign/system.h"
#include "heap/arena.h"
#include "heap/heap.h"
#include "learn/learner.h"
#include "modes/background/background.h"
#include "modes/check/check.h"
#include "modes/record/recorder.h"
#include "modes/report/report.h"
#include "modes/report/snapshot.h"
#include "pages/huge_pages.h"
#include "pages/ledger.h"
#include "pages/page_cache.h"
#include "place/placement.h"
#include "site/exports.h"

/* Not jemalloc_is_built_in(): see construct() for what a call would cost. */
#ifdef MCXT_WITH_JEMALLOC
#define JEMALLOC_IS_BUILT_IN true
#else
#define JEMALLOC_IS_BUILT_IN false
#endif

struct process process = {.modes = MODE_UNSTARTED};

static struct lock start_lock;

/*
 * Cleared if the constructor sees no setting.  The environment is then not read again: by the
 * first malloc a server may have written its title over it.
 */
static MCXT_STARTUP_DATA bool may_have_settings = true;

/* A recording names its sites by the ledger's numbers. */
static void finish_files(void)
{
    if (ledger && !recorder_has_file())
        ledger_finish();
}

typedef void exit_function(int status);

/*
 * Found at the start, since a process may end this way because its memory is damaged.  One that
 * has never allocated looks them up as it ends, which takes no lock.
 */
static exit_function *_Atomic next_posix_exit;
static exit_function *_Atomic next_c99_exit;

static _Noreturn void exit_through(exit_function *next, const char *name, int status)
{
    finish_files();
    if (!next)
        next = (exit_function *)system_next(name);
    if (next)
        next(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

/* Shells and forked workers end this way, and their live files would be left behind. */
MCXT_EXPORT void _exit(int status)
{
    exit_through(next_posix_exit, "_exit", status);
}

/* Not by way of _exit(): another library may wrap either, and may call one from the other. */
MCXT_EXPORT void _Exit(int status)
{
    exit_through(next_c99_exit, "_Exit", status);
}

static void start_ledger(const struct settings *settings)
{
    ledger_start(&(struct ledger_options){
        .folder = settings->live,
        .variable = settings->is_recorded ? "MCXT_RECORD" : "MCXT_LIVE",
        .is_needed = settings->stats != NULL,
        .flags =
            (settings->check ? LEDGER_CHECK : 0) | (settings->background ? LEDGER_BACKGROUND : 0),
        .policy = settings->policy,
        .decay_ms = settings->decay,
        .program = settings->program,
    });
    if (ledger)
        counters_start();
    if (ledger && settings->is_recorded)
        recorder_start(settings->live);
}

static void *find_in_libc(const char *name)
{
    return exports_find(exports_libc(), name);
}

static void start_pages(const struct settings *settings)
{
    page_cache_start(settings->decay, settings->trim_threshold);
    if (settings->huge_pages)
        huge_pages_turn_on();
    if (settings->background)
        background_turn_on();
}

static void start_once(void)
{
    const struct settings *settings = &process.settings;
    if (may_have_settings)
        settings_read(&process.settings);
    else
        process.settings = SETTINGS_DEFAULT;
    start_pages(settings);
    if (settings->stats || settings->live)
        start_ledger(settings);
    process.has_rules = placement_start(settings, process.ruled_groups);
    process.size_step = (uint8_t)placement_size_step(settings);
    bool is_foreign = policy_is_foreign(settings->policy);
    arenas_start(is_foreign ? POLICY_AUTO : settings->policy, settings->stats != NULL);
    heap_start(process.ruled_groups);
#ifndef MCXT_ABLATE_LEARNING
    if (settings->policy == POLICY_AUTO)
        learner_start();
#endif
    verify_start(is_foreign || process.has_rules);
    if (settings->stats)
        report_prepare(settings);
    os_use_libc(find_in_libc);

    unsigned modes = (settings->check ? MODE_CHECK : 0) | (ledger ? MODE_WATCH : 0) |
                     (settings->background ? MODE_BACKGROUND : 0);
    heap_set_inline_paths(modes == 0);
    process.modes = modes;
}

/* The fork handlers come first, so that a child cannot find the start half made. */
bool process_start(void)
{
    if (!(process_modes() & MODE_UNSTARTED))
        return true;
    fork_register_handlers();
    if (!gate_enter())
        return false;
    lock_acquire(&start_lock);
    if (process_modes() & MODE_UNSTARTED)
        start_once();
    lock_release(&start_lock);
    gate_leave();
    next_posix_exit = (exit_function *)system_next("_exit");
    next_c99_exit = (exit_function *)system_next("_Exit");
    return true;
}

void process_set_perturb_byte(uint8_t byte)
{
    process.perturb_byte = byte;
    if (byte)
        process.modes |= MODE_PERTURB;
    else
        process.modes &= ~(unsigned)MODE_PERTURB;
    heap_set_inline_paths(process_modes() == 0);
}

static bool will_use_system(const struct settings *settings)
{
    bool is_named = settings->policy == POLICY_SYSTEM;
    for (size_t i = 0; i < settings->rule_count; i++)
        is_named |= settings->rules[i].in_program && settings->rules[i].policy == POLICY_SYSTEM;
    return is_named || !JEMALLOC_IS_BUILT_IN;
}

/* By hand, for the reason that construct() gives. */
MCXT_FAST bool starts_with(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

MCXT_FAST bool is_setting(const char *entry)
{
    static MCXT_STARTUP_DATA char prefixes[][16] = {"MCXT", "MALLOC_TRIM_", "GLIBC_TUNABLES="};
    return starts_with(entry, prefixes[0]) || starts_with(entry, prefixes[1]) ||
           starts_with(entry, prefixes[2]);
}

/*
 * With no settings the start can wait for the first malloc.  Every function that runs here
 * makes another 64 KiB of code resident, in programs that may never allocate, unless it lies with
 * the other constructors.
 */
__attribute__((section(".text.startup"))) static void construct(int count, char **arguments,
                                                                char **environment)
{
    (void)count, (void)arguments;
    bool has_settings = false;
    for (char **entry = environment; entry && *entry; entry++)
        has_settings |= is_setting(*entry);
    may_have_settings = has_settings;
    if (!has_settings && JEMALLOC_IS_BUILT_IN)
        return;
    process_start();
    if (will_use_system(&process.settings))
        system_start();
}

/* Listed by hand, since gcc's LTO merges marked constructors into one that passes no arguments. */
__attribute__((used, section(".init_array"))) static __typeof__(construct) *constructor = construct;

/* The heap itself stays as it is: later destructors, and other threads, still use it. */
__attribute__((destructor)) static void destruct(void)
{
    if (process.settings.check)
        quarantine_verify();
    if (process.settings.stats)
        snapshot_report(&process.settings);
    finish_files();
}
