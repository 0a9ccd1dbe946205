#include "support.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static char root[] = "/tmp/mcxt-settings-XXXXXX";
static char errors_path[PATH_MAX];

void write_bytes(const char *path, const void *bytes, size_t length)
{
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(bytes, 1, length, file), length);
    ck_assert_int_eq(fclose(file), 0);
}

void write_file(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

const char *read_file(const char *path)
{
    static char text[MIB];
    FILE *file = fopen(path, "r");
    ck_assert_msg(file != NULL, "there is no %s", path);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

const char *errors(void)
{
    return read_file(errors_path);
}

size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++)
        count += *text == '\n';
    return count;
}

struct settings settings_with(const char *name, const char *value)
{
    struct settings settings;
    setenv(name, value, true);
    settings_read(&settings);
    return settings;
}

static void link_to_probe(void)
{
    char path[PATH_MAX + sizeof "probe"] = {0};
    ck_assert_int_gt(readlink("/proc/self/exe", path, PATH_MAX), 0);
    memcpy(strrchr(path, '/') + 1, "probe", sizeof "probe");
    ck_assert(access("probe", F_OK) == 0 || symlink(path, "probe") == 0);
}

const char *output_of(const char *command)
{
    link_to_probe();
    pid_t child = fork();
    if (child == 0) {
        dup2(open("../output", O_WRONLY | O_CREAT | O_TRUNC, 0600), STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(EXIT_FAILURE);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_msg(status == 0, "%s: %s", command, errors());
    return read_file("../output");
}

static void enter_own_folder(void)
{
    char folder[sizeof root + sizeof "/XXXXXX"];
    snprintf(folder, sizeof folder, "%s/XXXXXX", root);
    ck_assert(mkdtemp(folder) != NULL && chdir(folder) == 0);

    snprintf(errors_path, sizeof errors_path, "%s.errors", folder);
    int file = open(errors_path, O_WRONLY | O_CREAT, 0600);
    ck_assert_int_eq(dup2(file, STDERR_FILENO), STDERR_FILENO);
    close(file);
    clearenv();
    setenv("PATH", ".:/usr/bin:/bin", true);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

int main(int argc, char **argv)
{
    if (argc < 1 || mkdtemp(root) == NULL)
        return EXIT_FAILURE;
    TCase *tests = tcase_create("all");
    tcase_add_checked_fixture(tests, enter_own_folder, NULL);
    tcase_set_timeout(tests, 60);
    add_tests(tests);

    Suite *suite = suite_create(argv[0]);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
