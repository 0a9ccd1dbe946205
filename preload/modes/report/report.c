/* Gets a report to its destination, without harm to the program's own files and streams. */
#include "modes/report/report.h"

#include "base/file.h"
#include "base/message.h"
#include "base/os.h"
#include "modes/report/formats.h"
#include "modes/report/path.h"
#include "modes/report/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Too much for the stack of whichever thread calls exit(). */
struct workspace {
    char path[PATH_MAX];
    char scratch_path[PATH_MAX];
    char output[64 * KIB];
};

static struct {
    struct workspace *workspace; /* NULL if there will be no report */
    struct stream errors;        /* where a failure is told */
    struct stream output;        /* where the report goes, if `to_stream` */
    bool to_stream;
    bool is_child; /* of a process that has the same path */
    bool has_complained;
    int pid;
} state;

static void complain(const char *reason)
{
    if (!state.has_complained && stream_find(&state.errors) == STDERR_FILENO)
        message("MCXT_STATS: cannot write %s: %s", state.workspace->path, reason);
    state.has_complained = true;
}

static bool is_link(const char *path)
{
    char first_byte;
    return syscall(SYS_readlinkat, AT_FDCWD, path, &first_byte, 1) == 1;
}

/* By exit, /dev/fd/3 or /dev/stdin could lead to any of the program's own files. */
static bool names_descriptor(const char *path)
{
    struct slice rest = slice_of(path);
    return slice_take(&rest, "/dev/fd/") || slice_take(&rest, "/dev/std") ||
           slice_take(&rest, "/proc/");
}

static int folder_length(const char *path)
{
    return (int)(file_name_of(path) - path);
}

static void choose_stream(struct stream stream)
{
    state.to_stream = true;
    state.output = stream;
    stream_keep_spare(&state.output);
}

/* Replacing the file that stdout or stderr leads to would lose the program's output. */
static bool choose_stream_of(const struct stat *file)
{
    for (int descriptor = STDERR_FILENO; descriptor >= STDOUT_FILENO; descriptor--) {
        struct stream stream = stream_note(descriptor);
        if (stream_is_file(&stream, file)) {
            choose_stream(stream);
            return true;
        }
    }
    return false;
}

/* Says now what is likely to fail at exit, which may be weeks away and have no stderr. */
static void check_folder(const char *path)
{
    char *folder = state.workspace->scratch_path;
    text_format(folder, PATH_MAX, "%.*s", folder_length(path), path);
    if (syscall(SYS_faccessat, AT_FDCWD, folder, W_OK | X_OK) != 0)
        complain(text_of_error(errno));
}

/* False if there is no point in trying at exit. */
static bool prepare_path(const struct settings *settings)
{
    char *path = state.workspace->path;
    if (!path_expand(path, settings, state.pid, false)) {
        complain(text_of_error(ENAMETOOLONG));
        return false;
    }

    struct stat file;
    bool exists = file_status(path, &file);
    if (exists && choose_stream_of(&file))
        return true;
    if (names_descriptor(path)) {
        complain("of the descriptors, only an open stdout or stderr will do");
        return false;
    }
    if (*file_name_of(path) == '\0' || (exists && S_ISDIR(file.st_mode))) {
        complain("it is a folder: add a file name, such as {exe}-{pid}.json");
        return false;
    }
    if (!exists || S_ISREG(file.st_mode))
        check_folder(path);
    state.is_child = path_is_parents(settings);
    return true;
}

void report_prepare(const struct settings *settings)
{
    if (settings->stats == NULL)
        return;
    int saved_errno = errno;
    state.pid = getpid();
    state.errors = stream_note(STDERR_FILENO);
    /* Mapped now, so that a process that runs out of memory still gets its report. */
    state.workspace = os_map(sizeof *state.workspace);

    if (state.workspace == NULL) {
        message("MCXT_STATS: out of memory; ignored");
    } else if (strcmp(settings->stats, "stderr") == 0) {
        text_format(state.workspace->path, PATH_MAX, "%s", settings->stats);
        choose_stream(state.errors);
    } else if (!prepare_path(settings)) {
        os_unmap(state.workspace, sizeof *state.workspace);
        state.workspace = NULL;
    }
    errno = saved_errno;
}

void report_after_fork(void)
{
    if (state.workspace == NULL)
        return;
    int saved_errno = errno;
    state.is_child = true;
    /* A daemon closes its streams so that whoever reads them sees their end. */
    stream_drop_spare(&state.output);
    errno = saved_errno;
}

/* This and the functions below return 0 or an error number. */
static int write_to(int descriptor, const struct report *report)
{
    struct text_writer out = {.buffer = state.workspace->output,
                              .capacity = sizeof state.workspace->output,
                              .descriptor = descriptor};
    if (path_is_json(report->settings->stats))
        report_as_json(&out, report, getpid());
    else
        report_as_text(&out, report, getpid());
    return text_flush(&out);
}

static int write_and_close(int descriptor, const struct report *report)
{
    int error = write_to(descriptor, report);
    return !file_close(descriptor) && error == 0 ? errno : error;
}

/* The kernel does the following, so its checks on links in shared folders hold. */
static int follow_link(char path[PATH_MAX])
{
    int descriptor = file_open(path, O_PATH);
    if (descriptor < 0)
        return errno;
    char link[sizeof "fd/2147483647"];
    text_format(link, sizeof link, "fd/%d", descriptor);
    int error = file_read_link(file_in_own_proc(link).text, path, PATH_MAX - 1) ? 0 : errno;
    file_close(descriptor);
    return error;
}

static int replace_file(const char *path, const struct report *report)
{
    /* The clock tells apart processes that have the same pid in different containers. */
    char *temporary = state.workspace->scratch_path;
    if (text_format(temporary, PATH_MAX, "%.*s.mcxt-%d-%" PRIu64 ".tmp", folder_length(path), path,
                    getpid(), os_milliseconds()) >= PATH_MAX)
        return ENAMETOOLONG;
    int descriptor = file_open(temporary, O_WRONLY | O_CREAT | O_EXCL);
    if (descriptor < 0)
        return errno;

    int error = write_and_close(descriptor, report);
    if (error == 0 && syscall(SYS_renameat, AT_FDCWD, temporary, AT_FDCWD, path) != 0)
        error = errno;
    if (error != 0)
        syscall(SYS_unlinkat, AT_FDCWD, temporary, 0);
    return error;
}

static int write_to_path(const struct report *report)
{
    char *path = state.workspace->path;
    int pid = getpid();

    /* A FIFO or a device is written in place, by children too. */
    struct stat file;
    if (path_expand(path, report->settings, pid, false) && file_status(path, &file) &&
        !S_ISREG(file.st_mode)) {
        int descriptor = file_open(path, O_WRONLY);
        return descriptor < 0 ? errno : write_and_close(descriptor, report);
    }

    if (!path_expand(path, report->settings, pid, state.is_child || pid != state.pid))
        return ENAMETOOLONG;
    int error = is_link(path) ? follow_link(path) : 0;
    return error != 0 ? error : replace_file(path, report);
}

static int write_to_stream(const struct report *report)
{
    int descriptor = stream_find(&state.output);
    return descriptor < 0 ? EBADF : write_to(descriptor, report);
}

void report_write(const struct report *report)
{
    if (state.workspace == NULL)
        return;
    int saved_errno = errno;
    int error = state.to_stream ? write_to_stream(report) : write_to_path(report);
    if (error != 0)
        complain(text_of_error(error));
    errno = saved_errno;
}
