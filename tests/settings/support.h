/* Each test runs in a process and a folder of its own, with stderr in a file there. */
#ifndef TEST_SETTINGS_SUPPORT_H
#define TEST_SETTINGS_SUPPORT_H

#include "place/settings.h"

#include <check.h>

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part) != NULL, "no \"%s\" in: %.2000s", part, text)

/* Each program defines this, and support.c has main(). */
void add_tests(TCase *tests);

void write_bytes(const char *path, const void *bytes, size_t length);
void write_file(const char *path, const char *text);

/* These two return a buffer that the next call of either reuses. */
const char *read_file(const char *path);
const char *errors(void);

size_t count_lines(const char *text);

/* Sets one variable, and reads them all. */
struct settings settings_with(const char *name, const char *value);

/* Runs a shell command, in which ./probe is probe.c, and returns its output as read_file() does. */
const char *output_of(const char *command);

#endif
