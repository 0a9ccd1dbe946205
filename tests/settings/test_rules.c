#include "fakes.h"
#include "place/glob.h"
#include "place/rule_list.h"
#include "support.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <uchar.h>

static struct settings from_bytes(const void *bytes, size_t length)
{
    write_bytes("rules", bytes, length);
    return settings_with("MCXT_RULES_FILE", "rules");
}

static struct settings from_file(const char *text)
{
    return from_bytes(text, strlen(text));
}

static const char *const spellings[] = {
    "slab fn=parse_* size=16..4K arena=x\n",
    "slab fn=parse_* size=16..4096 arena=x",
    "\ufeffslab fn=parse_* size=16..4k arena=x\r\n",
    "\r\r# old Mac\rslab fn=parse_* size=16..4KB arena=x\r",
    "\n \t\n\tslab\tfn=parse_*\t size=16B..4KiB arena=x \t\n\n",
    "# it's fn=\"a\nslab fn=parse_* size=16..4kib arena=x # don't; bump",
    "slab fn=parse_* size=16..4K arena=x# why",
    "slab fn=parse_* size=16..4K arena='x'#why",
    "slab fn = parse_* size = 16 .. 4 KB arena =x",
    "slab fn=\"parse_*\" size='16..4K' arena= \"x\"",
    "slab fn=\u201cparse_*\u201d\u00a0size=16..4K arena=\u2018x\u2019",
    "SLAB Arena=x FN=parse_* Size=16..4K;",
};

static void assert_is_the_example(struct settings settings)
{
    ck_assert_str_eq(errors(), "");
    ck_assert_uint_eq(settings.rule_count, 1);
    const struct rule *rule = settings.rules;
    ck_assert_int_eq(rule->policy, POLICY_SLAB);
    ck_assert_str_eq(rule->frame_selectors->glob, "parse_*");
    ck_assert_uint_eq(rule->min_size, 16);
    ck_assert_uint_eq(rule->max_size, 4096);
    ck_assert_str_eq(rule->arena, "x");
    ck_assert(rule->needs_site && rule->in_program);
}

START_TEST(spelling_makes_no_difference)
{
    assert_is_the_example(from_file(spellings[_i]));
}
END_TEST

START_TEST(utf16_in_either_order_with_or_without_a_mark)
{
    char16_t text[] = u"\ufeffbump arena=\u00e9\u20ac\U0001F600\r\n";
    size_t count = COUNT_OF(text) - 1;
    for (size_t i = 0; i < count && (_i & 1); i++)
        text[i] = __builtin_bswap16(text[i]);
    size_t skipped = (size_t)_i / 2;

    struct settings settings = from_bytes(text + skipped, (count - skipped) * sizeof *text);
    ck_assert_str_eq(errors(), "");
    ck_assert_uint_eq(settings.rule_count, 1);
    ck_assert_str_eq(settings.rules->arena, "\u00e9\u20ac\U0001F600");
}
END_TEST

START_TEST(a_binary_file_gets_one_line)
{
    static const char elf[] = "\177ELF\2\1\1\0\nslab\n";
    ck_assert_uint_eq(from_bytes(elf, sizeof elf).rule_count, 0);
    ck_assert_str_eq(errors(), "mcxt: rules: not text in UTF-8 or UTF-16; its rules are ignored\n");
}
END_TEST

static const struct {
    const char *rule, *cause;
} mistakes[] = {
    {"slub fn=a", "unknown policy \"slub\" (nearest: slab)"},
    {"gen fn=a", "(nearest: generation)"},
    {"fn=a slab", "a policy, such as slab, must come before"},
    {"slab function=a", "unknown key \"function\" (nearest: fn)"},
    {"slab szie=..4", "(nearest: size)"},
    {"slab lib", "\"lib\" is not key=value (nearest: lib=)"},
    {"slab =a", "has no key"},
    {"slab fn=", "fn= has no value"},
    {"slab fn=''", "fn= has no value"},
    {"slab size= fn=a", "size= has no value"},
    {"slab fn= lib=a", "the = in fn=lib=a is ambiguous"},
    {"slab fn=a,b", "the , in fn=a,b is ambiguous"},
    {"slab fn=a#b", "the # in fn=a#b is ambiguous"},
    {"slab fn=a; bump fn=b", "the ; in fn=a; is ambiguous"},
    {"slab fn=a bump fn=b", "starts a second rule"},
    {"; slab fn=a", "unknown policy \";\""},
    {"slab fn=\"a", "not closed"},
    {"slab fn=\"a\"b", "needs a space"},
    {"slab fn=a\033", "control character 0x1b"},
    {"slab fn=[[:digit:]]", "named class"},
    {"slab lib=/usr/lib/a.so", "has a folder in it"},
    {"slab size=1k", "ambiguous: write ..1024, 1024.. or 1024..1024"},
    {"slab size=1-256", "is not MIN..MAX"},
    {"slab size=1.5M..", "is not MIN..MAX"},
    {"slab size=1 000..", "is not MIN..MAX"},
    {"slab size=-1..", "is not MIN..MAX"},
    {"slab size=..K", "is not MIN..MAX"},
    {"slab size=9..8", "minimum above"},
    {"slab size=..18446744073709551616", "too large"},
    {"slab size=17179869184G..", "too large"},
    {"slab size=1.. size=..2", "size= is given twice"},
    {"slab site=c0ffee", "16 hexadecimal digits"},
    {"slab site=00c0ffee1234567g", "16 hexadecimal digits"},
    {"slab arena=Common", "reserved"},
    {"system arena=a", "system has no arenas"},
    {"jemalloc arena=a", "jemalloc has no arenas"},
    {"slab arena=first", "cannot be slab, since it is bump at rules:1"},
};

START_TEST(a_bad_rule_gets_one_line_and_costs_only_itself)
{
    char text[256];
    snprintf(text, sizeof text, "bump arena=first\r\n\r\n%s\r\naset\r\n", mistakes[_i].rule);
    struct settings settings = from_file(text);
    assert_contains(errors(), "mcxt: rules:3: ");
    assert_contains(errors(), mistakes[_i].cause);
    ck_assert_uint_eq(count_lines(errors()), 1);
    ck_assert_uint_eq(settings.rule_count, 2);
    ck_assert_uint_eq(settings.rules[1].line, 4);
}
END_TEST

START_TEST(the_variable_comes_before_the_file)
{
    setenv("MCXT_RULES", " slab arena='a;b#' ;; oops # c; bump size=2M..1g\n aset size=.. ;", true);
    struct settings settings = from_file("slab fn=x  arena='a;b#'  # shared\n");
    assert_contains(errors(), "mcxt: MCXT_RULES: rule 2: unknown policy \"oops\"");
    ck_assert_uint_eq(settings.rule_count, 4);

    const struct rule *rules = settings.rules;
    ck_assert_str_eq(rules[0].origin, "MCXT_RULES");
    ck_assert(rules[1].line == 3 && !rules[1].needs_site && rules[1].arena == NULL);
    ck_assert(rules[1].min_size == 2 * MIB && rules[1].max_size == KIB * MIB);
    ck_assert(rules[2].min_size == 0 && rules[2].max_size == SIZE_MAX);
    ck_assert_str_eq(rules[3].origin, "rules");
    ck_assert_str_eq(rules[3].text, "slab fn=x  arena='a;b#'");
    ck_assert_uint_eq(rules[3].arena_leader, 0);
}
END_TEST

static const struct {
    const char *rule;
    bool matches;
} selections[] = {
    {"slab", true},
    {"slab fn=parse_request", true},
    {"slab fn=parse", false},
    {"slab fn=PARSE_*", false},
    {"slab fn=space::load", true},
    {"slab fn=_ZN5space*", true},
    {"slab lib=libxml2.so*", true},
    {"slab lib=server", true},
    {"slab lib=parse_request", false},
    {"slab fn=server", false},
    {"slab site=00c0ffee12345678", true},
    {"slab site=0x00C0FFEE12345678", true},
    {"slab site=00c0ffee12345679 fn=*", false},
    {"slab site=1cf3b50ad82c5bd5", true},  /* the first two frames */
    {"slab site=441c5ca0c6cb7c84", true},  /* the first, in a module that was known by its name */
    {"slab site=f152ae1eb94dca8a", false}, /* the second alone */
    {"slab site=0000000000000000", false},
    {"slab fn=parse_* fn=space::* lib=server", true},
    {"slab fn=parse_* fn=other", false},
    {"slab fn=parse_* lib=other", false},
};

START_TEST(all_selectors_must_match)
{
    struct settings settings = settings_with("MCXT_RULES", selections[_i].rule);
    ck_assert_uint_eq(settings.rule_count, 1);
    ck_assert_int_eq(rule_matches_site(settings.rules, &fake_site), selections[_i].matches);
}
END_TEST

static void join_random(char *text, const char *const *parts, size_t count, unsigned *seed)
{
    *text = '\0';
    for (int left = rand_r(seed) % 6; left > 0; left--)
        text = stpcpy(text, parts[(size_t)rand_r(seed) % count]);
}

START_TEST(globs_agree_with_fnmatch)
{
    static const char *const elements[] = {"a",    "b",     "*",    "*",    "?",   "[ab]",
                                           "[!a]", "[a-c]", "[]a]", "[a-]", "\\*", "\\["};
    static const char *const letters[] = {"a", "a", "b", "c", "*", "[", "]", "-"};

    unsigned seed = 1;
    for (int i = 0; i < 200000; i++) {
        char glob[32];
        char name[8];
        join_random(glob, elements, COUNT_OF(elements), &seed);
        join_random(name, letters, COUNT_OF(letters), &seed);
        if (glob_matches(glob, name) != (fnmatch(glob, name, 0) == 0))
            ck_abort_msg("%s against %s", glob, name);
    }
    ck_assert(glob_matches("*operator[]", "map::operator[]"));
}
END_TEST

START_TEST(a_glob_that_would_backtrack_for_ever_finishes)
{
    char glob[402] = {0};
    char name[2001] = {0};
    for (size_t i = 0; i < 400; i++)
        glob[i] = "*a"[i % 2];
    memset(name, 'a', sizeof name - 1);
    ck_assert(glob_matches(glob, name));
    glob[400] = 'b';
    ck_assert(!glob_matches(glob, name));
}
END_TEST

static struct settings from_numbered_lines(const char *start, size_t count)
{
    FILE *file = fopen("rules", "w");
    for (size_t i = 0; i < count; i++)
        fprintf(file, "%s%zu\n", start, i % (count / 2));
    fclose(file);
    return settings_with("MCXT_RULES_FILE", "rules");
}

START_TEST(the_count_is_limited)
{
    struct settings settings = from_numbered_lines("slab arena=a", RULES_MAX_COUNT);
    ck_assert_str_eq(errors(), "");
    for (size_t i = 0; i < RULES_MAX_COUNT; i++)
        ck_assert_uint_eq(settings.rules[i].arena_leader, i % (RULES_MAX_COUNT / 2));

    settings = from_numbered_lines("slab arena=a", RULES_MAX_COUNT + 10);
    ck_assert_uint_eq(settings.rule_count, RULES_MAX_COUNT);
    ck_assert_str_eq(errors(),
                     "mcxt: rules:10001: past the limit of 10000 rules; the rest are ignored\n");
}
END_TEST

START_TEST(the_wrong_file_does_not_flood_stderr)
{
    from_numbered_lines("word", RULES_MAX_COMPLAINTS + 30);
    ck_assert_uint_eq(count_lines(errors()), RULES_MAX_COMPLAINTS + 1);
    assert_contains(errors(), "mcxt: rules: 30 more bad rules ignored\n");
}
END_TEST

START_TEST(sizes_are_limited)
{
    static char text[RULES_MAX_BYTES + 1] = "slab\nbump fn=";
    size_t used = strlen(text);
    memset(text + used, 'a', sizeof text - used);
    ck_assert_uint_eq(from_bytes(text, RULES_MAX_BYTES).rule_count, 1);
    assert_contains(errors(), "rules:2: longer than the limit of 2048 bytes");
    ck_assert_uint_eq(from_bytes(text, RULES_MAX_BYTES + 1).rule_count, 0);
    assert_contains(errors(), "larger than the limit of 1 MiB");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, spelling_makes_no_difference, 0, COUNT_OF(spellings));
    tcase_add_loop_test(tests, utf16_in_either_order_with_or_without_a_mark, 0, 4);
    tcase_add_test(tests, a_binary_file_gets_one_line);
    tcase_add_loop_test(tests, a_bad_rule_gets_one_line_and_costs_only_itself, 0,
                        COUNT_OF(mistakes));
    tcase_add_test(tests, the_variable_comes_before_the_file);
    tcase_add_loop_test(tests, all_selectors_must_match, 0, COUNT_OF(selections));
    tcase_add_test(tests, globs_agree_with_fnmatch);
    tcase_add_test(tests, a_glob_that_would_backtrack_for_ever_finishes);
    tcase_add_test(tests, the_count_is_limited);
    tcase_add_test(tests, the_wrong_file_does_not_flood_stderr);
    tcase_add_test(tests, sizes_are_limited);
}
