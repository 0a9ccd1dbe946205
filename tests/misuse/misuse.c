/*
 * Usage: misuse NAME SIZE owner|other
 *
 * Commits one heap bug on an allocation of SIZE bytes, in the thread that made it or in another,
 * and then goes on using the heap.  Prints the address that a message should name, and
 * "survived" if the bug itself did not stop it.
 *
 * With MISUSE_PERTURB set, it first turns M_PERTURB on.  With MISUSE_HANDLER set, it has a crash
 * handler that allocates, and prints "handled" when that is done.
 */
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler.h"

#define EXIT_STEERED 3 /* malloc returned memory that was not its to give */

/* Enough for a size to leave the common aset for a slab, and for a quarantine to turn over. */
#define CHURN 1000
#define CHURN_BYTES (16 * MIB)

/* Past the links of any freelist. */
#define STRAY_OFFSET 24

static size_t size;
static char *before, *victim, *after, *last;
static _Alignas(16) char target[256];

/* Called through these, so that neither the compiler nor a linter minds the bugs. */
static void (*volatile release)(void *) = free;
static void *(*volatile resize)(void *, size_t) = realloc;
static void *(*volatile scribble)(void *, int, size_t) = memset;

/* A stream would allocate. */
static void say(const char *line)
{
    if (write(STDOUT_FILENO, line, strlen(line)) < 0)
        _exit(EXIT_FAILURE);
}

static char *blame(char *address)
{
    char line[32];
    snprintf(line, sizeof line, "%p\n", (void *)address);
    say(line);
    return address;
}

/* On the smallest stack allowed, where reporting a fault must still work. */
static void in_another_thread(void *(*function)(void *))
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    if (pthread_create(&thread, &attributes, function, NULL) != 0 ||
        pthread_join(thread, NULL) != 0)
        exit(EXIT_FAILURE);
}

/* The tests look for this name in messages. */
static __attribute__((noinline)) char *make_victim(size_t alignment)
{
    char *pointer = alignment ? memalign(alignment, size) : malloc(size);
    if (!pointer)
        exit(EXIT_FAILURE);
    memset(pointer, 'x', min_size(size, 64 * KIB));
    return pointer;
}

static void *free_victim(void *unused)
{
    release(victim);
    return unused;
}

static void nothing(void)
{
    release(blame(victim));
}

static void double_free(void)
{
    release(blame(victim));
    release(victim);
}

static void double_free_later(void)
{
    release(blame(victim));
    release(last);
    release(victim);
}

static void double_free_merged(void)
{
    blame(victim);
    release(before);
    release(after);
    release(last);
    release(victim);
    release(victim);
}

static void double_free_two_threads(void)
{
    blame(victim);
    in_another_thread(free_victim);
    release(victim);
}

/* Enough frees of another size come between to push it out of a quarantine. */
static void double_free_much_later(void)
{
    static void *others[CHURN];
    for (size_t i = 0; i < CHURN; i++)
        others[i] = malloc(200);
    release(blame(victim));
    for (size_t i = 0; i < CHURN; i++)
        release(others[i]);
    release(victim);
}

static void realloc_freed(void)
{
    release(blame(victim));
    victim = resize(victim, size + 1);
}

static void misaligned(void)
{
    release(blame(victim + 1));
}

static void interior(void)
{
    release(blame(victim + 16));
}

static void deep_interior(void)
{
    release(blame(victim + align_down(size - 16, 16)));
}

static void page_interior(void)
{
    victim = resize(blame(victim + align_down(size / 2, 4096)), size);
}

static void double_free_after_trim(void)
{
    release(blame(victim));
    release(after);
    release(last);
    malloc_trim(0);
    release(victim);
}

static void realloc_interior(void)
{
    victim = resize(blame(victim + 16), size);
}

static void stack(void)
{
    _Alignas(16) char local[64] = {0};
    release(blame(local + 32));
}

static void global(void)
{
    release(blame(target + 32));
}

/* The classic attack on a freelist: its links are the first words of a freed chunk. */
static void steer(void)
{
    char *links[] = {target, target};
    blame(victim);
    release(last);
    release(victim);
    memcpy(victim, links, sizeof links);
}

static void write_after_free(void)
{
    release(blame(victim));
    scribble(victim + STRAY_OFFSET, 0, 1);
}

static void write_far_after_free(void)
{
    release(blame(victim));
    scribble(victim + size - 1, 0, 1);
}

static void write_after_free_then_exit(void)
{
    write_after_free();
    exit(EXIT_SUCCESS);
}

static void write_after_realloc(void)
{
    char *stale = blame(victim);
    victim = resize(victim, size * 8 + 2 * MIB);
    scribble(stale + STRAY_OFFSET, 0, 1);
}

static void off_by_one(void)
{
    scribble(blame(victim) + size, 0, 1);
    release(victim);
}

static void off_by_one_aligned(void)
{
    victim = make_victim(64);
    off_by_one();
}

static void off_by_one_page_aligned(void)
{
    victim = make_victim(4096);
    off_by_one();
}

static void off_by_one_then_realloc(void)
{
    scribble(blame(victim) + size, 0, 1);
    victim = resize(victim, size + 1);
}

static void overrun(void)
{
    scribble(blame(victim) + size, 'x', 40);
    release(victim);
}

static void underrun(void)
{
    scribble(blame(victim) - 8, 'x', 8);
    release(victim);
}

#define NAMED(function) .name = #function, .commit = (function)

static const struct misuse {
    const char *name;
    void (*commit)(void);
} misuses[] = {
    {NAMED(nothing)},
    {NAMED(double_free)},
    {NAMED(double_free_later)},
    {NAMED(double_free_merged)},
    {NAMED(double_free_two_threads)},
    {NAMED(double_free_much_later)},
    {NAMED(realloc_freed)},
    {NAMED(misaligned)},
    {NAMED(interior)},
    {NAMED(deep_interior)},
    {NAMED(page_interior)},
    {NAMED(double_free_after_trim)},
    {NAMED(realloc_interior)},
    {NAMED(stack)},
    {NAMED(global)},
    {NAMED(steer)},
    {NAMED(write_after_free)},
    {NAMED(write_far_after_free)},
    {NAMED(write_after_free_then_exit)},
    {NAMED(write_after_realloc)},
    {NAMED(off_by_one)},
    {NAMED(off_by_one_aligned)},
    {NAMED(off_by_one_page_aligned)},
    {NAMED(off_by_one_then_realloc)},
    {NAMED(overrun)},
    {NAMED(underrun)},
};

static const struct misuse *chosen;

static void *commit(void *unused)
{
    chosen->commit();
    say("survived\n");
    return unused;
}

/* Allocates many at once, which must all differ, and frees them. */
static void churn(void)
{
    static char *held[CHURN];
    size_t count = min_size(CHURN, CHURN_BYTES / (size + 1) + 3);
    for (size_t i = 0; i < count; i++) {
        held[i] = malloc(size);
        if ((uintptr_t)held[i] - (uintptr_t)target < sizeof target)
            _exit(EXIT_STEERED);
        for (size_t j = 0; j < i; j++)
            if (held[j] == held[i])
                _exit(EXIT_STEERED);
    }
    for (size_t i = 0; i < count; i++)
        release(held[i]);
}

static void *use_the_heap(void *unused)
{
    const size_t sizes[] = {size, 48, 5000, 300000};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        release(resize(malloc(sizes[i]), 2 * sizes[i]));
    return unused;
}

/* As crash reporters do, it has another thread and a child process help. */
static void report_crash(int number)
{
    use_the_heap(NULL);
    in_another_thread(use_the_heap);
    pid_t child = fork();
    if (child == 0)
        _exit(use_the_heap(NULL) != NULL);
    int status = -1;
    waitpid(child, &status, 0);
    say(status == 0 ? "handled\n" : "the handler's child failed\n");
    signal(number, SIG_DFL);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 4 && i < COUNT_OF(misuses); i++)
        if (strcmp(argv[1], misuses[i].name) == 0)
            chosen = &misuses[i];
    if (!chosen) {
        fprintf(stderr, "usage: misuse NAME SIZE owner|other\n");
        return EXIT_FAILURE;
    }
    size = strtoul(argv[2], NULL, 10);
    if (getenv("MISUSE_PERTURB"))
        mallopt(M_PERTURB, 0x55);
    if (getenv("MISUSE_HANDLER"))
        sigaction(SIGABRT, &(struct sigaction){.sa_handler = report_crash}, NULL);

    for (int i = 0; i < 100 && size < KIB; i++)
        release(malloc(size));
    before = make_victim(0);
    victim = make_victim(0);
    after = make_victim(0);
    last = make_victim(0);
    if (strcmp(argv[3], "other") == 0)
        in_another_thread(commit);
    else
        commit(NULL);
    churn();
    return EXIT_SUCCESS;
}
