/*
 * A call of the shim's may be a cancellation point only if glibc's is.  Otherwise a thread could
 * end where its program does not expect it to, with locks held.  Each case makes its calls with a
 * cancellation pending.
 */
#include <ftw.h>

#include "cases.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* mallinfo() */

#define FOLDER_VARIABLE "TEST_FOLDER"

static const char *current_call;

/* The name is for the message, should the thread not come back. */
#define CALL(...) (current_call = #__VA_ARGS__, (__VA_ARGS__))

static void fail_as_cancelled(void *unused)
{
    (void)unused;
    finish(CASE_FAILED, "cancelled in %s", current_call);
}

static void *cancel_self_then_call(void *calls)
{
    pthread_cleanup_push(fail_as_cancelled, NULL);
    pthread_cancel(pthread_self());
    ((void (*)(void))calls)();
    pthread_cleanup_pop(false);
    pthread_testcancel();
    return NULL;
}

static void expect_cancelled(pthread_t thread)
{
    void *result;
    require(pthread_join(thread, &result) == 0);
    expect(result == PTHREAD_CANCELED, "the cancellation was lost");
}

static void with_cancellation_pending(void (*calls)(void))
{
    expect_cancelled(spawn(cancel_self_then_call, (void *)calls));
}

static void allocate_in_every_way(size_t size)
{
    void *block = CALL(malloc(size));
    CALL(malloc_usable_size(block));
    block = CALL(realloc(block, 2 * size));
    block = CALL(reallocarray(block, 3, size));
    CALL(free(block));
    CALL(free(calloc(1, size)));
    CALL(free(valloc(size)));
    CALL(free(pvalloc(size)));
    CALL(free(aligned_alloc(64, size)));
    CALL(free(memalign(2 * MIB, size))); /* starts the private jemalloc */
    require(CALL(posix_memalign(&block, 32, size)) == 0);
    CALL(free(block));
}

static void use_the_heap(void)
{
    static void *blocks[20000];
    for (size_t size = 64; size <= 4 * MIB; size *= 4)
        allocate_in_every_way(size);
    /* Enough for the shim to find this call site, and to start a recording. */
    CALL(fill_all(blocks, COUNT(blocks), 200));
    CALL(free_all(blocks, COUNT(blocks)));
    require(!CALL(malloc(PTRDIFF_MAX)));
    CALL(malloc_trim(0));
    CALL(mallopt(M_TRIM_THRESHOLD, MIB));
    CALL(mallinfo());
}

CASE(heap_calls_are_not_cancellation_points, ALWAYS)
{
    with_cancellation_pending(use_the_heap);
}

static void use_jemalloc_s_calls(void)
{
    void *block = CALL(((void *(*)(size_t, int))need_symbol("mallocx"))(100, 0));
    block = CALL(((void *(*)(void *, size_t, int))need_symbol("rallocx"))(block, MIB, 0));
    CALL(((size_t(*)(void *, size_t, size_t, int))need_symbol("xallocx"))(block, MIB, 0, 0));
    CALL(((size_t(*)(void *, int))need_symbol("sallocx"))(block, 0));
    CALL(((size_t(*)(size_t, int))need_symbol("nallocx"))(100, 0));
    CALL(((void (*)(void *, size_t, int))need_symbol("sdallocx"))(block, MIB, 0));
}

CASE(jemalloc_s_calls_are_not_cancellation_points, ALWAYS & ~GLIBC)
{
    with_cancellation_pending(use_jemalloc_s_calls);
}

static void print_statistics(void)
{
    CALL(malloc_stats());
}

CASE(malloc_stats_is_not_a_cancellation_point, ALWAYS)
{
    int output = memfd_create("output", 0);
    require(dup2(output, STDERR_FILENO) == STDERR_FILENO);
    with_cancellation_pending(print_statistics);
    require(lseek(output, 0, SEEK_CUR) > 0);
}

static void *print_xml_until_cancelled(void *stream)
{
    pthread_cancel(pthread_self());
    malloc_info(0, stream);
    return NULL;
}

/* glibc's is a cancellation point, since it writes to the caller's stream in the ordinary way. */
CASE(cancelling_malloc_info_leaves_nothing_locked, ALWAYS)
{
    FILE *stream = fopen("/dev/null", "w");
    require(stream && setvbuf(stream, NULL, _IONBF, 0) == 0);
    expect_cancelled(spawn(print_xml_until_cancelled, stream));
    require(malloc_info(0, stream) == 0 && fclose(stream) == 0);
    churn(1, 500);
}

static void load_and_unload(void)
{
    CALL(dlclose(load_module("tls_plugin")));
    void *library = CALL(dlopen("libm.so.6", RTLD_NOW | RTLD_DEEPBIND));
    require(library && CALL(dlclose(library)) == 0);
}

CASE(loading_is_not_a_cancellation_point, ALWAYS)
{
    with_cancellation_pending(load_and_unload);
}

/* The child inherits the pending cancellation. */
static void fork_and_end_with(void (*end)(int))
{
    pid_t child = CALL(fork());
    if (child == 0) {
        use_the_heap();
        CALL(end(0));
    }
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    reap(child);
    pthread_setcancelstate(state, NULL);
}

static void live_and_exit(void)
{
    require(CALL(pthread_atfork(NULL, NULL, NULL)) == 0);
    use_the_heap();
    fork_and_end_with(exit);
    fork_and_end_with(_exit);
}

CASE(fork_and_exit_are_not_cancellation_points, ALWAYS)
{
    with_cancellation_pending(live_and_exit);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

/* Starts the case again in a child, with `variable` set to a new folder and then `file`. */
static void live_and_exit_with_files(const char *variable, const char *file)
{
    if (getenv(FOLDER_VARIABLE)) {
        with_cancellation_pending(live_and_exit);
        return;
    }
    char folder[] = "/dev/shm/mcxt-test-XXXXXX", path[sizeof folder + 32];
    if (!mkdtemp(folder))
        skip("needs /dev/shm");
    snprintf(path, sizeof path, "%s%s", folder, file);
    unsetenv("MCXT_LIVE");
    require(setenv(FOLDER_VARIABLE, folder, 1) == 0 && setenv(variable, path, 1) == 0);
    run_in_child(restart);
    require(nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS) == 0);
}

CASE(writing_a_report_is_not_a_cancellation_point, AUTO | JEMALLOC | CHECKED | RULED)
{
    live_and_exit_with_files("MCXT_STATS", "/report.json");
}

CASE(keeping_a_live_file_is_not_a_cancellation_point, AUTO | JEMALLOC | CHECKED | RULED)
{
    live_and_exit_with_files("MCXT_LIVE", "");
}

CASE(recording_is_not_a_cancellation_point, AUTO)
{
    live_and_exit_with_files("MCXT_RECORD", "");
}
