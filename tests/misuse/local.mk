misuse_scripts = tests/misuse/by-default.sh tests/misuse/on-glibc.sh tests/misuse/with-check.sh

check_PROGRAMS += tests/misuse/misuse tests/misuse/test_correct_use
TESTS += $(misuse_scripts)
EXTRA_DIST += $(misuse_scripts) tests/misuse/expect.sh

tests_misuse_misuse_SOURCES = tests/misuse/misuse.c
tests_misuse_misuse_CFLAGS = $(AM_CFLAGS) -fno-builtin

tests_misuse_test_correct_use_SOURCES = tests/misuse/test_correct_use.c
tests_misuse_test_correct_use_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS) -fno-builtin
tests_misuse_test_correct_use_LDADD = $(CHECK_LIBS)
