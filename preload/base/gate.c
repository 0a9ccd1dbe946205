/*
 * A thread counts itself in and then looks at the state; a fork sets the state and then looks at
 * the counts.  All four accesses are sequentially consistent, so at least one sees the other.
 */
#include "base/gate.h"

/* Threads take counters in turn, so that those which run at the same time seldom share a line. */
#define COUNTERS 64

/* Threads do not wake a fork as they leave, which would cost each of them a test.  It polls. */
#define POLL_MICROSECONDS 50

THREAD_LOCAL struct gate_pass gate_pass;
_Atomic uint32_t gate_state;

static struct {
    _Alignas(CACHE_LINE) _Atomic uint32_t threads_inside;
} counters[COUNTERS];

static _Atomic uint32_t counters_given;

static _Atomic uint32_t *own_counter(void)
{
    if (unlikely(!gate_pass.counter))
        gate_pass.counter = (uint8_t)(atomic_fetch_add(&counters_given, 1) % COUNTERS + 1);
    return &counters[gate_pass.counter - 1].threads_inside;
}

/* Marked as inside first, so that a signal handler cannot come in between the steps. */
static bool try_to_enter(void)
{
    gate_pass.is_inside = true;
    atomic_signal_fence(memory_order_seq_cst);
    atomic_fetch_add(own_counter(), 1);
    gate_pass.is_counted = true;
    if (likely(atomic_load(&gate_state) == GATE_OPEN))
        return true;
    gate_leave();
    return false;
}

static MCXT_SLOW bool enter_after_fork(unsigned wait_ms)
{
    for (unsigned waited = 0; waited < wait_ms && !gate_pass.forks; waited++) {
        if (gate_state == GATE_CLOSED_FOR_GOOD)
            break;
        os_wait_at_most(&gate_state, GATE_FORKING, 1000);
        if (try_to_enter())
            return true;
    }
    return false;
}

bool gate_enter_counted(unsigned wait_ms)
{
    return try_to_enter() || enter_after_fork(wait_ms);
}

void gate_leave_counted(void)
{
    gate_pass.is_counted = false;
    atomic_fetch_sub_explicit(own_counter(), 1, memory_order_release);
}

/* 1 in its own counter if it is forking from a signal handler or a hook, and otherwise 0. */
static uint32_t own_share(unsigned counter)
{
    return gate_pass.is_counted && gate_pass.counter == counter + 1;
}

static unsigned counters_in_use(void)
{
    return (unsigned)min_size(counters_given, COUNTERS);
}

/*
 * A thread that forks from a signal handler or a hook may be inside, and hold a lock that another
 * needs before it can leave.  So such a fork waits only this long.
 */
#define INSIDE_FORK_WAIT_MS 100

static bool is_past(uint64_t deadline)
{
    return deadline && os_milliseconds() > deadline;
}

/* Since glibc 2.36, two threads may be running the fork handlers at once. */
static bool close_for_fork(uint64_t deadline)
{
    uint32_t seen = GATE_OPEN;
    for (; !atomic_compare_exchange_strong(&gate_state, &seen, GATE_FORKING); seen = GATE_OPEN) {
        if (seen == GATE_CLOSED_FOR_GOOD || is_past(deadline))
            return false;
        os_wait_at_most(&gate_state, GATE_FORKING, 1000);
    }
    return true;
}

static bool wait_until_empty(uint64_t deadline)
{
    for (unsigned i = 0; process_has_threads() && i < counters_in_use(); i++) {
        _Atomic uint32_t *counter = &counters[i].threads_inside;
        for (uint32_t count; (count = *counter) > own_share(i);) {
            if (gate_state != GATE_FORKING || is_past(deadline))
                return false;
            os_wait_at_most(counter, count, POLL_MICROSECONDS);
        }
    }
    return true;
}

void gate_before_fork(void)
{
    if (gate_pass.forks++ > 0)
        return;
    uint64_t deadline = gate_pass.is_inside ? os_milliseconds() + INSIDE_FORK_WAIT_MS : 0;
    gate_pass.has_closed = close_for_fork(deadline);
    gate_pass.is_alone = gate_pass.has_closed && wait_until_empty(deadline);
}

void gate_after_fork(bool in_child)
{
    /* A thread may have counted itself in at the moment of the fork, on its way to a refusal. */
    for (unsigned i = 0; in_child && i < counters_in_use(); i++)
        if (counters[i].threads_inside != own_share(i))
            counters[i].threads_inside = own_share(i);

    /* If others were still inside, the child has their locks and their half-made changes. */
    if (in_child && !gate_pass.is_alone)
        gate_state = GATE_CLOSED_FOR_GOOD;

    uint32_t seen = GATE_FORKING;
    if (gate_pass.forks == 1 && gate_pass.has_closed &&
        atomic_compare_exchange_strong(&gate_state, &seen, GATE_OPEN) && !in_child &&
        process_has_threads())
        os_wake_all(&gate_state);
    gate_pass.forks--;
}

void gate_close_for_good(void)
{
    if (atomic_exchange(&gate_state, GATE_CLOSED_FOR_GOOD) == GATE_FORKING)
        os_wake_all(&gate_state);
}
