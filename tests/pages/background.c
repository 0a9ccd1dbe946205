/* The thread of MCXT_BACKGROUND. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "../pressure/support.h"

#define ON "MCXT_BACKGROUND=1"

static void cycle(void)
{
    static void *buffers[200];
    for (int round = 0; round < 4; round++) {
        fill_all(buffers, COUNT(buffers), 200 * KIB);
        free_all(buffers, COUNT(buffers));
    }
}

static void expect_to_come_down(void)
{
    cycle();
    require(resident_bytes() > 30 * MIB && count_threads() == 2);
    sleep(2);
    expect_resident_at_most(6 * MIB);
}

CASE(there_is_no_thread_unless_it_is_asked_for, AUTO)
{
    cycle();
    require(count_threads() == 1);
}

CASE(there_is_no_thread_while_there_is_nothing_to_return, AUTO, ON)
{
    for (int i = 0; i < 100000; i++)
        filled(100, 1);
    require(count_threads() == 1);
}

static long context_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

CASE(the_thread_sleeps_once_it_is_done_and_wakes_for_more, AUTO | LIVE | CHECKED, ON)
{
    if (!running_under(CHECKED))
        expect_to_come_down();
    else
        cycle();
    sleep(running_under(CHECKED) ? 3 : 1);
    long before = context_switches();
    sleep(1);
    require(context_switches() - before <= 2);
    if (!running_under(CHECKED))
        expect_to_come_down();
}

CASE(a_forked_child_gets_a_thread_of_its_own, AUTO, ON)
{
    cycle();
    run_in_child(expect_to_come_down);
}

CASE(the_thread_takes_no_signal, AUTO, ON)
{
    cycle();
    sigset_t fatal;
    int taken;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &fatal, NULL);
    kill(getpid(), SIGTERM);
    usleep(100 * 1000);
    require(count_threads() == 2 && sigwait(&fatal, &taken) == 0);
}

static void *cycle_later(void *unused)
{
    usleep(100 * 1000);
    cycle();
    return unused;
}

static void end_with_the_last_thread(void)
{
    alarm(10);
    cycle();
    spawn(cycle_later, NULL);
    pthread_exit(NULL);
}

CASE(the_thread_does_not_keep_a_process_alive, AUTO, ON)
{
    run_in_child(end_with_the_last_thread);
}

static sem_t is_flushing;

/* Runs under the lock of stdio's list, which fork() takes after its handlers. */
static ssize_t write_slowly(void *cookie, const char *data, size_t size)
{
    (void)cookie, (void)data;
    sem_post(&is_flushing);
    sleep(4);
    return (ssize_t)size;
}

static void *flush_slowly(void *unused)
{
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_slowly});
    require(stream && fputc('x', stream) != EOF && fflush(NULL) == 0);
    return unused;
}

static void do_nothing(void)
{
}

static void *fork_slowly(void *unused)
{
    sem_wait(&is_flushing);
    run_in_child(do_nothing);
    return unused;
}

static void *end_during_the_fork(void *unused)
{
    cycle();
    spawn(fork_slowly, NULL);
    spawn(flush_slowly, NULL);
    usleep(300 * 1000);
    return unused;
}

/* With every signal blocked in its only thread, the child could not take an alarm. */
CASE(nor_if_a_thread_has_ended_during_a_long_fork, AUTO, ON)
{
    pid_t child = fork();
    if (child == 0) {
        sem_init(&is_flushing, 0, 0);
        spawn(end_during_the_fork, NULL);
        pthread_exit(NULL);
    }
    for (int waits = 0; waits < 150; waits++) {
        if (waitpid(child, NULL, WNOHANG) == child)
            return;
        usleep(100 * 1000);
    }
    kill(child, SIGKILL);
    finish(CASE_FAILED, "the child has not ended");
}

/* It is not the first to define free(), as the second of two wrappers is not. */
CASE(the_thread_is_not_started_from_a_wrapper, AUTO, ON)
{
    void *wrapper = load_module("free_wrapper");
    void (*wrapped_free)(void *) = find_symbol(wrapper, "free");
    *(void **)find_symbol(wrapper, "next_free") = need_symbol("free");
    wrapped_free(filled(512 * KIB, 1));
    require(count_threads() == 1);
    free(filled(64, 1));
    require(count_threads() == 2);
}

static void fill_cache(size_t number)
{
    churn((unsigned)number, 5000);
}

static size_t bytes_in_use(void)
{
    return mallinfo2().uordblks;
}

CASE(the_caches_of_sleeping_threads_are_emptied, AUTO, ON)
{
    static struct worker pool[50];
    pool_start(pool, COUNT(pool));
    size_t before = bytes_in_use();
    pool_run_in_turn(pool, COUNT(pool), fill_cache);
    require(bytes_in_use() > before + 128 * KIB);
    sleep(2);
    expect_at_most(bytes_in_use(), before + 16 * KIB, "bytes in use");
    pool_run_in_turn(pool, COUNT(pool), fill_cache);
}
