/* After the fork handlers, glibc takes locks of its own, under which other threads may allocate. */
#include <pwd.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

#include "cases.h"

static void exit_at_once(void)
{
}

static void allocate_a_little(void)
{
    churn(getpid(), 100);
}

static sem_t is_flushing;
static atomic_bool is_forking;
static void *older[40], *newer[40];

static size_t size_at(size_t i)
{
    return (size_t)24 << i % 18;
}

/* The fork cannot go on until this has returned, since fflush(NULL) has the list of streams. */
static ssize_t allocate_while_flushing(void *unused, const char *bytes, size_t length)
{
    (void)unused, (void)bytes;
    sem_post(&is_flushing);
    while (!is_forking)
        usleep(1000);
    usleep(50000);
    for (size_t i = 0; i < COUNT(older); i++) {
        require(newer[i] = i % 3 ? calloc(1, size_at(i)) : memalign(64 << i % 12, size_at(i)));
        require(i % 3 ? holds(newer[i], size_at(i), 0) : is_aligned(newer[i], 64 << i % 12));
        memset(newer[i], (int)i, size_at(i));
        if (i % 2) {
            free(older[i]);
            older[i] = NULL;
        } else {
            require(older[i] = realloc(older[i], 3 * size_at(i)));
        }
    }
    return (ssize_t)length;
}

static void *flush_all(void *unused)
{
    FILE *stream =
        fopencookie(NULL, "w", (cookie_io_functions_t){.write = allocate_while_flushing});
    require(stream && fputc('x', stream) == 'x' && fflush(NULL) == 0);
    return unused;
}

static void note_fork(void)
{
    is_forking = true;
}

static void use_and_free_both(void)
{
    for (size_t i = 0; i < COUNT(older); i++) {
        require(!older[i] || holds(older[i], size_at(i), 'o'));
        require(malloc_usable_size(newer[i]) >= size_at(i));
        require(newer[i] = realloc(newer[i], i % 2 ? 2 * size_at(i) : size_at(i) / 2));
        require(holds(newer[i], size_at(i) / 2, (int)i));
        free(older[i]);
        free(newer[i]);
    }
    allocate_a_little();
    malloc_trim(0);
    struct mallinfo2 info = mallinfo2();
    expect(!running_under(CONTEXTS) || info.uordblks + info.hblkhd < 128 * KIB,
           "%zu bytes were never freed", info.uordblks + info.hblkhd);
}

CASE(a_fork_waits_for_a_thread_that_allocates, ALWAYS)
{
    for (size_t i = 0; i < COUNT(older); i++)
        older[i] = filled(size_at(i), 'o');
    sem_init(&is_flushing, 0, 0);
    pthread_atfork(note_fork, NULL, NULL);
    pthread_t thread = spawn(flush_all, NULL);
    sem_wait(&is_flushing);
    run_in_child(use_and_free_both);
    join(thread);
    use_and_free_both();
}

static atomic_bool is_done;

static void fork_beside(void *(*other)(void *), int forks)
{
    pthread_t threads[] = {spawn(other, NULL), spawn(other, NULL)};
    for (int i = 0; i < forks; i++)
        run_in_child(i % 16 ? exit_at_once : allocate_a_little);
    is_done = true;
    join(threads[0]);
    join(threads[1]);
}

static void *run_commands(void *unused)
{
    while (!is_done) {
        FILE *pipe = popen("exit 0", "r"); /* NOLINT(cert-env33-c) */
        require(pipe);
        pclose(pipe);
    }
    return unused;
}

/* From 2.41, fork() takes the lock of popen()'s list, and popen() allocates for each one on that.
 */
CASE(forks_beside_popen, GLIBC | AUTO | JEMALLOC | CHECKED)
{
    unsetenv("LD_PRELOAD"); /* The shell may not be for this libc. */
    for (int i = 0; i < 12; i++)
        require(popen("exit 0", "r")); /* NOLINT(cert-env33-c) */
    fork_beside(run_commands, 150);
}

static void *look_up_users(void *unused)
{
    char text[1024];
    struct passwd entry, *found;
    while (!is_done)
        getpwuid_r(0, &entry, text, sizeof text, &found);
    return unused;
}

/* From 2.33, fork() takes the lock under which NSS reads its configuration. */
CASE(forks_beside_nss, GLIBC | AUTO | JEMALLOC | CHECKED)
{
    fork_beside(look_up_users, 100);
}

static void *fork_until_done(void *unused)
{
    while (!is_done)
        run_in_child(exit_at_once);
    return unused;
}

CASE(several_threads_fork_at_once, ALWAYS)
{
    fork_beside(fork_until_done, 40);
}

static void *register_handlers(void *unused)
{
    while (!is_forking)
        sched_yield();
    for (int i = 0; i < 100; i++)
        require(pthread_atfork(exit_at_once, exit_at_once, exit_at_once) == 0);
    return unused;
}

static void register_while_forking(void)
{
    alarm(20);
    free(filled(1, 1));
    for (int i = 0; i < 45; i++)
        pthread_atfork(i ? exit_at_once : note_fork, NULL, NULL);
    pthread_t thread = spawn(register_handlers, NULL);
    run_in_child(exit_at_once);
    join(thread);
}

/* glibc has room for 48, and grows its list under the lock that fork() takes between handlers. */
CASE(fork_handlers_are_added_during_a_fork, GLIBC | AUTO | JEMALLOC | CHECKED)
{
    for (int attempt = 0; attempt < 100; attempt++)
        run_in_child(register_while_forking);
}

static volatile sig_atomic_t handler_forks;

static void set_alarm(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 300}, NULL);
}

static void fork_in_handler(int number)
{
    (void)number;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    reap(child);
    if (++handler_forks < 200)
        set_alarm();
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* As crash reporters do.  glibc's own malloc can hang here. */
CASE(a_handler_forks_in_the_middle_of_a_call, AUTO)
{
    join(spawn(do_nothing, NULL));
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = fork_in_handler}, NULL);
    set_alarm();
    while (handler_forks < 200)
        free(malloc(100 * KIB));
}
