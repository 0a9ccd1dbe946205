/* What a process does before its first malloc, and how it ends without one. */
#include <link.h>
#include <sys/auxv.h>
#include <sys/wait.h>

#include "neighbour.h"

CASE(a_title_over_the_environment_is_no_setting, ALWAYS, "ROOM=for the title of a process")
{
    static const char title[] = "MCXT_POLICY=a title";
    char *value = getenv("ROOM");
    require(value);
    memcpy(value - strlen("ROOM="), title, sizeof title);
    churn(1, 100);
}

CASE(an_overwritten_environment_is_not_read, ALWAYS)
{
    static char *unreadable[] = {(char *)1, NULL};
    environ = unreadable;
    churn(1, 100);
}

static void expect_large_block_in_main_heap(void *allocate(size_t size))
{
    char *block = allocate(8 * MIB);
    expect(block && block < (char *)sbrk(0), "the block has a mapping of its own");
}

CASE(mallopt_in_a_constructor_reaches_glibc, GLIBC | AUTO | SYSTEM, EARLY_MALLOPT "=1",
     "MCXT_RULES=system size=1M..")
{
    expect_large_block_in_main_heap(malloc);
}

/* Nothing says that glibc's heap will be used, until a block of it comes to realloc(). */
static void *grow_a_block_of_glibcs(size_t size)
{
    __typeof__(malloc) *glibc_malloc = neighbour_next("malloc");
    return realloc(glibc_malloc(100), size);
}

CASE(mallopt_waits_for_glibcs_first_use, GLIBC | CONTEXTS)
{
    require(mallopt(M_MMAP_MAX, 100) == 1 && mallopt(M_MMAP_MAX, 0) == 1);
    expect_large_block_in_main_heap(grow_a_block_of_glibcs);
}

static void *allocate_in_main_heap(void *unused)
{
    char *block = grow_a_block_of_glibcs(200);
    expect(block && block < (char *)sbrk(0), "the thread has an arena of its own");
    return unused;
}

CASE(a_value_that_glibc_ignores_leaves_the_last_one, GLIBC | CONTEXTS)
{
    require(mallopt(M_ARENA_MAX, 1) == 1 && mallopt(M_ARENA_MAX, 0) == 1);
    free(grow_a_block_of_glibcs(200));
    join(spawn(allocate_in_main_heap, NULL));
}

static void expect_status_from(void end(int status), int expected)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        end(STATUS_TO_REPLACE);
    require(waitpid(child, &status, 0) == child && WIFEXITED(status));
    expect(WEXITSTATUS(status) == expected, "status %d, not %d", WEXITSTATUS(status), expected);
}

static void expect_exit_wrappers_to_run(void)
{
    expect_status_from(_exit, STATUS_FROM_POSIX_EXIT);
    expect_status_from(_Exit, STATUS_FROM_C99_EXIT);
}

CASE(exit_wrappers_run_before_any_malloc, ALWAYS)
{
    expect_exit_wrappers_to_run();
}

CASE(exit_wrappers_run_after_a_malloc, ALWAYS)
{
    churn(1, 10);
    expect_exit_wrappers_to_run();
}

static int note_loader(struct dl_phdr_info *module, size_t size, void *path)
{
    (void)size;
    *(const char **)path = module->dlpi_name;
    return module->dlpi_addr == getauxval(AT_BASE);
}

/* Each option moves the program's arguments further up the stack. */
static void run_by_loader(const char *name, size_t option_count)
{
    const char *arguments[16] = {NULL};
    size_t count = 1;
    require(dl_iterate_phdr(note_loader, &arguments[0]));
    while (count <= option_count)
        arguments[count++] = "--inhibit-cache";
    arguments[count++] = program_invocation_name;
    arguments[count++] = name;
    arguments[count] = "auto";
    pid_t child = fork();
    if (child == 0) {
        execv(arguments[0], (char **)arguments);
        finish(CASE_FAILED, "exec: %s", strerror(errno));
    }
    reap(child);
}

/* The rule sends a large block to glibc's main heap only if the shim knows the program's name. */
CASE(the_loader_may_be_the_command, GLIBC | AUTO | LIVE, EARLY_MALLOPT "=1",
     "MCXT_RULES=system size=1M.. exe=startup")
{
    need_real_kernel("a loader that can be run by its path");
    if (getauxval(AT_BASE) == 0) {
        expect_large_block_in_main_heap(malloc);
        return;
    }
    for (size_t option_count = 0; option_count < 10; option_count++)
        run_by_loader(__func__, option_count);
}
