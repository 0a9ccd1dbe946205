#include "fakes.h"
#include "modes/report/formats.h"
#include "support.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct settings settings;
static struct report report;

static void prepare(const char *destination)
{
    static const struct site_frames *const sites[] = {&fake_site};
    static const bool matched[] = {false, true, false};
    static struct report_arena arenas[] = {
        {"common", POLICY_ASET, NULL, NULL, 0, 100, 4096, 3996, 0, 8192},
        {"xml", POLICY_SLAB, NULL, sites, 1, 1536, 3 * MIB, 2 * MIB, MIB / 2, 5 * KIB * MIB},
    };
    static const struct report_site holdings[] = {
        {&fake_site, 1, 2, 12, 1536, 1500, MIB, 768 * KIB},
        {NULL, 0, 0, 1, 100, 90, 0, 0},
    };
    static const struct site_frames others[] = {{.id = 1}, {.id = 2}, {.id = 3}};
    static const struct report_lesson lessons[] = {
        {&others[0], LIFETIME_GROUPED, true},
        {&others[1], LIFETIME_UNKNOWN, true},
        {&others[2], LIFETIME_GROUPED, true},
        {&fake_site, LIFETIME_GROUPED, false},
    };

    setenv("MCXT_RULES", "bump fn=\"a b\"; slab lib=libxml* arena=xml; system exe=other", true);
    settings = settings_with("MCXT_STATS", destination);
    settings.program = "server";
    arenas[1].rule = &settings.rules[1];
    report = (struct report){
        .settings = &settings,
        .arenas = arenas,
        .arena_count = COUNT_OF(arenas),
        .sites = holdings,
        .site_count = COUNT_OF(holdings),
        .lessons = lessons,
        .lesson_count = COUNT_OF(lessons),
        .is_complete = true,
        .kernel = {8 * MIB, 6 * MIB, true},
        .jemalloc_bytes = 2 * MIB,
        .rule_matched = matched,
        .served = {[POLICY_SLAB] = {7, 700}, [POLICY_JEMALLOC] = {1, 2 * MIB}},
        .jemalloc_frees = 1,
        .foreign_frees = 2,
        .cached_bytes = 12288,
        .metadata_bytes = 512,
        .thread_cache_bytes = 256,
        .returned_bytes = 3 * MIB,
        .refaulted_bytes = 1 * MIB,
        .elapsed_ms = 1500,
        .threads = 2,
    };
    report_prepare(&settings);
}

static void assert_format(void (*format)(struct text_writer *, const struct report *, int),
                          const char *expected_path)
{
    static char text[8192];
    struct text_writer out = {.buffer = text, .capacity = sizeof text - 1, .descriptor = -1};
    prepare("");
    format(&out, &report, 4242);
    write_file("actual", text);
    setenv("EXPECTED", expected_path, true);
    ck_assert_str_eq(output_of("diff \"$EXPECTED\" actual 2>&1 || true"), "");
}

START_TEST(json_is_as_it_has_always_been)
{
    assert_format(report_as_json, EXPECTED_FOLDER "/report.json");
}
END_TEST

START_TEST(text_lists_the_largest_arena_first)
{
    assert_format(report_as_text, EXPECTED_FOLDER "/report.txt");
}
END_TEST

static const struct {
    uint64_t refaulted_bytes, elapsed_ms, decay;
    const char *advice;
} refaults[] = {
    {1000 * MIB, 10000, DECAY_ADAPTS, "100.0 MiB a second: MCXT_DECAY=10s would"},
    {1000 * MIB, 0, 0, "a longer MCXT_DECAY"},
    {1000 * MIB, 10000, DECAY_NEVER, NULL},
    {1000 * MIB, 3600000, DECAY_ADAPTS, NULL},
    {100 * MIB, 1000, DECAY_ADAPTS, NULL},
};

START_TEST(text_names_the_setting_for_many_refaults)
{
    static char text[8192];
    struct text_writer out = {.buffer = text, .capacity = sizeof text - 1, .descriptor = -1};
    prepare("");
    settings.decay = refaults[_i].decay;
    report.refaulted_bytes = refaults[_i].refaulted_bytes;
    report.elapsed_ms = refaults[_i].elapsed_ms;
    report_as_text(&out, &report, 4242);
    if (refaults[_i].advice)
        assert_contains(text, refaults[_i].advice);
    else
        ck_assert(!strstr(text, "MCXT_DECAY"));
}
END_TEST

/* The files in the test's folder, with N for each number. */
static const char *files(void)
{
    return output_of("ls -A | grep -vx probe | sed 's/[0-9][0-9]*/N/g' | sort | xargs");
}

START_TEST(a_relative_path_outlasts_chdir)
{
    ck_assert(mkdir("{pid}", 0700) == 0 && chdir("{pid}") == 0);
    prepare("{exe}-{PID}.JSON");
    ck_assert_int_eq(chdir(".."), 0);
    report_write(&report);
    char path[64];
    snprintf(path, sizeof path, "{pid}/server-%d.JSON", getpid());
    assert_contains(read_file(path), "\"format\": \"mcxt-stats\"");
    ck_assert_str_eq(errors(), "");
}
END_TEST

static const struct {
    const char *path, *files;
} families[] = {
    {"r.json", "r.N.json r.json\n"},
    {"r", "r r.N\n"},
    {"r-{pid}.txt", "r-N.txt r-N.txt\n"},
};

START_TEST(a_forked_child_gets_its_own_file)
{
    prepare(families[_i].path);
    report_write(&report);
    if (fork() == 0) {
        report_write(&report);
        _exit(0);
    }
    wait(NULL);
    ck_assert_str_eq(files(), families[_i].files);
}
END_TEST

static const struct {
    const char *command, *files;
} launches[] = {
    {"MCXT_STATS=r.json ./probe parent", "libmcxtshim.so r.N.json r.json\n"},
    {"MCXT_STATS={exe}.txt ./probe parent", "libmcxtshim.so probe.N.txt probe.txt\n"},
    {"ln -s probe top; MCXT_STATS={exe}.txt ./top parent",
     "libmcxtshim.so probe.txt top top.txt\n"},
    {"rm lib*; MCXT_STATS=r.json ./probe parent", "r.json\n"}, /* a parent without the shim */
};

START_TEST(an_executed_child_gets_its_own_file)
{
    write_file("libmcxtshim.so", "stand-in");
    output_of(launches[_i].command);
    ck_assert_str_eq(files(), launches[_i].files);
}
END_TEST

START_TEST(a_write_that_fails_leaves_the_old_report)
{
    write_file("r.json", "old");
    signal(SIGXFSZ, SIG_DFL);
    if (fork() == 0) {
        prepare("r.json");
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){512, 512});
        report_write(&report);
        _exit(0);
    }
    int status = -1;
    wait(&status);
    ck_assert_int_eq(status, 0);
    assert_contains(errors(), "/r.json: File too large\n");
    ck_assert_str_eq(read_file("r.json"), "old");
    ck_assert_str_eq(files(), "r.json\n");
}
END_TEST

static const struct {
    const char *path, *cause;
} dead_ends[] = {
    {"missing/r.json", "No such file or directory"},
    {".", "it is a folder"},
    {"fifo", "No such device or address"}, /* nobody is reading */
    {"/dev/fd/77", "only an open stdout or stderr"},
};

START_TEST(an_unwritable_path_gets_one_line)
{
    mkfifo("fifo", 0600);
    prepare(dead_ends[_i].path);
    report_write(&report);
    assert_contains(errors(), "mcxt: MCXT_STATS: cannot write /");
    assert_contains(errors(), dead_ends[_i].cause);
    ck_assert_uint_eq(count_lines(errors()), 1);
}
END_TEST

START_TEST(a_link_is_followed_and_kept)
{
    write_file("target", "old");
    ck_assert_int_eq(symlink("target", "link"), 0);
    prepare("link");
    report_write(&report);
    assert_contains(read_file("target"), "mcxt report");
    ck_assert_str_eq(output_of("readlink link"), "target\n");
}
END_TEST

START_TEST(the_programs_output_is_not_replaced)
{
    assert_contains(output_of("MCXT_STATS=/dev/stdout ./probe"), "probe auto\nmcxt report: probe");
}
END_TEST

static void reuse_stderr(void)
{
    ck_assert_int_eq(dup2(open("data", O_WRONLY | O_CREAT, 0600), STDERR_FILENO), STDERR_FILENO);
}

START_TEST(stderr_is_the_one_from_the_start)
{
    prepare("stderr");
    reuse_stderr();
    report_write(&report);
    ck_assert_str_eq(read_file("data"), "");
    assert_contains(errors(), "mcxt report: server");
}
END_TEST

START_TEST(a_forked_child_does_not_hold_stderr_open)
{
    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_NONBLOCK), 0);
    dup2(ends[1], STDERR_FILENO);
    close(ends[1]);
    prepare("stderr");
    report_after_fork();
    reuse_stderr();
    report_write(&report);
    char byte;
    ck_assert_int_eq(read(ends[0], &byte, 1), 0);
    ck_assert_str_eq(read_file("data"), "");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, json_is_as_it_has_always_been);
    tcase_add_test(tests, text_lists_the_largest_arena_first);
    tcase_add_loop_test(tests, text_names_the_setting_for_many_refaults, 0, COUNT_OF(refaults));
    tcase_add_test(tests, a_relative_path_outlasts_chdir);
    tcase_add_loop_test(tests, a_forked_child_gets_its_own_file, 0, COUNT_OF(families));
    tcase_add_loop_test(tests, an_executed_child_gets_its_own_file, 0, COUNT_OF(launches));
    tcase_add_test(tests, a_write_that_fails_leaves_the_old_report);
    tcase_add_loop_test(tests, an_unwritable_path_gets_one_line, 0, COUNT_OF(dead_ends));
    tcase_add_test(tests, a_link_is_followed_and_kept);
    tcase_add_test(tests, the_programs_output_is_not_replaced);
    tcase_add_test(tests, stderr_is_the_one_from_the_start);
    tcase_add_test(tests, a_forked_child_does_not_hold_stderr_open);
}
