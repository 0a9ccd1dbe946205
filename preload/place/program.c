#include "place/program.h"

#include "base/file.h"
#include "place/glob.h"
#include "place/pool.h"

#include <limits.h>
#include <sys/auxv.h>
#include <unistd.h>

/* As much of a #! line as the kernel reads. */
#define SHEBANG_BYTES 256

/*
 * The loader sets this before it loads anything, to where the kernel left argc, the arguments
 * and the environment, each list ending with NULL, and then the auxiliary vector.  Only PowerPC
 * and Itanium differ.
 */
extern void *__libc_stack_end;

struct arguments {
    size_t count;
    char *const *values; /* followed by NULL, and then by the first environment */
};

/* As in "ld.so ./program".  The kernel then has no interpreter to give the address of. */
static bool loader_is_the_command(void)
{
    return getauxval(AT_BASE) == 0;
}

/* An address above argv and the environment's list, and below their strings. */
static const uintptr_t *inside_auxiliary_vector(const uintptr_t *slot)
{
    uintptr_t page_size = (uintptr_t)getpagesize();
    while (slot[0] != AT_PAGESZ || slot[1] != page_size)
        slot++;
    return slot;
}

/* Whether the slot holds a count, and is followed by that many strings and then by NULL. */
static bool holds_argc(const uintptr_t *slot, const uintptr_t *limit)
{
    size_t strings = 0;
    while (slot + 1 + strings < limit && slot[1 + strings] > (uintptr_t)limit)
        strings++;
    return strings > 0 && slot[0] == strings && slot[1 + strings] == 0;
}

/*
 * A loader that is the command drops its own arguments.  Until glibc 2.35, on x86-64, it does so
 * by writing a new argc further up and reusing the stack below that, so argc has to be searched
 * for.  If it is not found, the process counts as having no arguments and no environment.
 */
static struct arguments find_arguments(void)
{
    static char *const none[] = {NULL, NULL};

    const uintptr_t *slot = __libc_stack_end;
    if (loader_is_the_command()) {
        const uintptr_t *limit = inside_auxiliary_vector(slot);
        while (slot < limit && !holds_argc(slot, limit))
            slot++;
        if (slot == limit)
            return (struct arguments){0, none};
    }
    return (struct arguments){*slot, (char *const *)slot + 1};
}

char *const *process_environment(void)
{
    if (environ != NULL)
        return environ;
    struct arguments arguments = find_arguments();
    return arguments.values + arguments.count + 1;
}

static const char *exec_path(void)
{
    const char *path = (const char *)getauxval(AT_EXECFN);
    return path != NULL ? path : "unknown";
}

/* An older loader that is the command leaves its own path in AT_EXECFN, not the program's. */
static const char *name_given_to_exec(const char *first_argument)
{
    const char *name = file_name_of(exec_path());
    bool is_loader = loader_is_the_command() && glob_matches("ld*.so*", name);
    return is_loader && first_argument != NULL ? first_argument : name;
}

static const char *find_executable(void)
{
    static const char deleted[] = " (deleted)";

    char *path = pool_allocate(PATH_MAX);
    if (path == NULL || !file_read_link("/proc/self/exe", path, PATH_MAX))
        return NULL;
    char *suffix = strstr((char *)file_name_of(path), deleted);
    if (suffix != NULL && suffix[sizeof deleted - 1] == '\0')
        *suffix = '\0';
    return file_name_of(path);
}

static bool starts_with_env_line(struct slice script, const char *interpreter)
{
    const char *newline = memchr(script.start, '\n', slice_length(script));
    struct slice line = {script.start, newline != NULL ? newline : script.end};
    if (!slice_take(&line, "#!") || !slice_contains(line, "/env"))
        return false;
    while (!slice_is_empty(line)) {
        if (!slice_take_space(&line))
            line.start++;
        else if (slice_take(&line, interpreter) &&
                 (slice_is_empty(line) || slice_take_space(&line)))
            return true;
    }
    return false;
}

/*
 * Under "#!/usr/bin/env python3" it is env that was started as the script.  The interpreter
 * sees only an argument, which names an executable file whose first line names the interpreter.
 */
static const char *find_script_run_by_env(struct arguments arguments)
{
    if (arguments.values[0] == NULL)
        return NULL;
    char *const *operand = arguments.values + 1;
    while (*operand != NULL && **operand == '-')
        operand++;
    const char *path = *operand;

    struct stat status;
    struct file_contents head;
    if (path == NULL || getauxval(AT_SECURE) || !file_status(path, &status) ||
        !S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR) ||
        !file_read(path, SHEBANG_BYTES, &head))
        return NULL;
    bool is_script = starts_with_env_line(head.bytes, arguments.values[0]);
    file_release(&head);
    return is_script ? file_name_of(path) : NULL;
}

/* After exec of /proc/self/exe or of a descriptor, the path's last part names nothing. */
static bool was_started_by_name(void)
{
    struct slice path = slice_of(exec_path());
    return !slice_take(&path, "/proc/") && !slice_take(&path, "/dev/fd/");
}

struct process_names process_find_names(void)
{
    struct arguments arguments = find_arguments();
    struct process_names names = {.executable = find_executable()};
    if (arguments.values[0] != NULL)
        names.first_argument = file_name_of(arguments.values[0]);
    if (was_started_by_name() || names.executable == NULL)
        names.started_as = name_given_to_exec(names.first_argument);

    const char *best = find_script_run_by_env(arguments);
    if (best == NULL)
        best = names.started_as != NULL ? names.started_as : names.executable;
    const char *copy = pool_copy(slice_of(best));
    names.best = copy != NULL ? copy : "unknown";
    return names;
}

bool process_names_match(const struct process_names *names, const char *glob)
{
    const char *all[] = {names->best, names->started_as, names->first_argument, names->executable};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (all[i] != NULL && glob_matches(glob, all[i]))
            return true;
    }
    return false;
}
