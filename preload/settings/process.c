#include "settings/process.h"

#include "settings/file.h"
#include "settings/glob.h"
#include "settings/pool.h"

#include <limits.h>
#include <sys/auxv.h>
#include <unistd.h>

/* As much of a #! line as the kernel reads. */
#define SHEBANG_BYTES 256

/*
 * The loader sets this before it loads anything, to where the kernel left argc, the arguments
 * and the environment, each list ending with NULL.  Only PowerPC and Itanium differ.
 */
extern void *__libc_stack_end;

static size_t argument_count(void)
{
    return *(const size_t *)__libc_stack_end;
}

static char *const *arguments(void)
{
    return (char *const *)__libc_stack_end + 1;
}

char *const *process_environment(void)
{
    return environ != NULL ? environ : arguments() + argument_count() + 1;
}

static const char *exec_path(void)
{
    const char *path = (const char *)getauxval(AT_EXECFN);
    return path != NULL ? path : "unknown";
}

const char *process_started_as(void)
{
    return file_name_of(exec_path());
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

static bool starts_with_env_line(struct span script, const char *interpreter)
{
    const char *newline = memchr(script.start, '\n', span_length(script));
    struct span line = {script.start, newline != NULL ? newline : script.end};
    if (!span_take(&line, "#!") || !span_contains(line, "/env"))
        return false;
    while (!span_is_empty(line)) {
        if (!span_take_space(&line))
            line.start++;
        else if (span_take(&line, interpreter) && (span_is_empty(line) || span_take_space(&line)))
            return true;
    }
    return false;
}

/*
 * Under "#!/usr/bin/env python3" it is env that was started as the script.  The interpreter
 * sees only an argument, which names an executable file whose first line names the interpreter.
 */
static const char *find_script_run_by_env(void)
{
    size_t i = 1;
    while (i < argument_count() && arguments()[i] != NULL && arguments()[i][0] == '-')
        i++;
    const char *path = i < argument_count() ? arguments()[i] : NULL;

    struct stat status;
    struct file_contents head;
    if (path == NULL || getauxval(AT_SECURE) || !file_status(path, &status) ||
        !S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR) ||
        !file_read(path, SHEBANG_BYTES, &head))
        return NULL;
    bool is_script = starts_with_env_line(head.bytes, arguments()[0]);
    file_release(&head);
    return is_script ? file_name_of(path) : NULL;
}

/* After exec of /proc/self/exe or of a descriptor, the path's last part names nothing. */
static bool was_started_by_name(void)
{
    struct span path = span_of(exec_path());
    return !span_take(&path, "/proc/") && !span_take(&path, "/dev/fd/");
}

struct process_names process_find_names(void)
{
    struct process_names names = {.executable = find_executable()};
    if (argument_count() > 0 && arguments()[0] != NULL)
        names.first_argument = file_name_of(arguments()[0]);
    if (was_started_by_name() || names.executable == NULL)
        names.started_as = process_started_as();

    const char *best = find_script_run_by_env();
    if (best == NULL)
        best = names.started_as != NULL ? names.started_as : names.executable;
    const char *copy = pool_copy(span_of(best));
    names.best = copy != NULL ? copy : process_started_as();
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
