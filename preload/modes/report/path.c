#include "modes/report/path.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>
#include <unistd.h>

/* As much as we read of another process's environment or mappings. */
#define PROC_FILE_BYTES (2 * MIB)

static struct slice pattern_of(const struct settings *settings)
{
    return slice_of(settings->stats + settings->stats_folder_length);
}

static bool has_placeholder(const struct settings *settings, const char *placeholder)
{
    for (struct slice rest = pattern_of(settings); !slice_is_empty(rest); rest.start++) {
        if (slice_take(&rest, placeholder))
            return true;
    }
    return false;
}

static void print_expanded(struct text_writer *out, struct slice pattern, const char *program,
                           int pid)
{
    while (!slice_is_empty(pattern)) {
        if (slice_take(&pattern, "{pid}"))
            text_print(out, "%d", pid);
        else if (slice_take(&pattern, "{exe}"))
            text_print(out, "%s", program);
        else
            text_print(out, "%c", *pattern.start++);
    }
}

/* From the file name's last dot, or else empty. */
static struct slice extension_of(const char *path)
{
    const char *name = file_name_of(path);
    const char *dot = strrchr(name, '.');
    return slice_of(dot != NULL ? dot : name + strlen(name));
}

bool path_expand(char path[PATH_MAX], const struct settings *settings, int pid, bool is_child)
{
    struct slice extension = extension_of(settings->stats);
    struct slice stem = {pattern_of(settings).start, extension.start};
    struct text_writer out = {.buffer = path, .capacity = PATH_MAX - 1, .descriptor = -1};

    text_print(&out, "%.*s", (int)settings->stats_folder_length, settings->stats);
    print_expanded(&out, stem, settings->program, pid);
    if (is_child && !has_placeholder(settings, "{pid}"))
        text_print(&out, ".%d", pid);
    print_expanded(&out, extension, settings->program, pid);
    path[out.used] = '\0';
    return out.used == out.total;
}

bool path_is_json(const char *path)
{
    return slice_is(extension_of(path), ".json");
}

static bool parent_file_contains(const char *name, const char *bytes, size_t length)
{
    char path[sizeof "/proc/2147483647/environ"];
    text_format(path, sizeof path, "/proc/%d/%s", getppid(), name);
    struct file_contents file;
    if (!file_read(path, PROC_FILE_BYTES, &file))
        return false;
    bool found = memmem(file.bytes.start, slice_length(file.bytes), bytes, length) != NULL;
    file_release(&file);
    return found;
}

static bool parent_has_name(const char *program)
{
    char as_in_stat[sizeof "(fifteen letters)"];
    size_t length = text_format(as_in_stat, sizeof as_in_stat, "(%.15s)", program);
    return parent_file_contains("stat", as_in_stat, length);
}

/*
 * Leaving a mark in the environment would be surer, but programs that set their title count on
 * its strings lying where the kernel put them.
 */
bool path_is_parents(const struct settings *settings)
{
    static const char shim[] = "/libmcxtshim";

    const char *variable = settings->stats_variable;
    if (variable == NULL || has_placeholder(settings, "{pid}"))
        return false;
    if (has_placeholder(settings, "{exe}") && !parent_has_name(settings->program))
        return false;
    return parent_file_contains("environ", variable, strlen(variable) + 1) &&
           parent_file_contains("maps", shim, strlen(shim));
}
