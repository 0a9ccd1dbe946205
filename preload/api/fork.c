#include "api/fork.h"

#include "api/process.h"
#include "foreign/jemalloc.h"
#include "foreign/system.h"
#include "heap/heap.h"
#include "modes/background/background.h"
#include "modes/record/recorder.h"
#include "modes/report/report.h"

typedef void fork_handler(void);
typedef int atfork_function(fork_handler *, fork_handler *, fork_handler *, void *);

/* What pthread_atfork() calls.  NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*) */
MCXT_EXPORT atfork_function __register_atfork;

/* No lock is taken here: base/gate.h says why. */
static void before_fork(void)
{
    gate_before_fork();
    jemalloc_before_fork();
    ledger_before_fork();
}

static void after_fork_in_parent(void)
{
    ledger_after_fork(false);
    gate_after_fork(false);
}

static void after_fork_in_child(void)
{
    ledger_after_fork(true);
    if (ledger && !ledger_is_parents())
        counters_after_fork();
    if (is_recording)
        recorder_after_fork();
    jemalloc_after_fork();
    heap_after_fork();
    if (process_modes() & MODE_BACKGROUND)
        background_after_fork();
    gate_after_fork(true);
    report_after_fork();
}

/*
 * The shim's handlers must be the first registered, which makes them the last to run before
 * a fork and the first after it.  Otherwise the program's own handlers would run with the gate
 * closed, and a child's would find its parent's live file.  A library's constructor may run before
 * ours, so the way to be first is to stand in the way of its call.
 */
static atfork_function *register_own_handlers_first(void)
{
    static atfork_function *_Atomic libc_register;
    static atomic_flag is_registered = ATOMIC_FLAG_INIT;
    atfork_function *next = libc_register;
    if (!next)
        libc_register = next = (atfork_function *)system_next("__register_atfork");
    if (!atomic_flag_test_and_set(&is_registered))
        next(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
    return next;
}

int __register_atfork(fork_handler *prepare, fork_handler *parent, fork_handler *child,
                      void *library)
{
    return register_own_handlers_first()(prepare, parent, child, library);
}

void fork_register_handlers(void)
{
    register_own_handlers_first();
}
