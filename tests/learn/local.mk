# The case_* variables are from tests/dropin/local.mk.
TESTS += tests/learn/test_lifetimes tests/learn/cases
check_PROGRAMS += tests/learn/test_lifetimes tests/learn/cases

tests_learn_test_lifetimes_SOURCES = tests/learn/test_lifetimes.c preload/learn/lifetimes.c
tests_learn_test_lifetimes_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_learn_test_lifetimes_LDADD = $(CHECK_LIBS)

tests_learn_cases_SOURCES = tests/learn/cases.c tests/pressure/sites.c
tests_learn_cases_CFLAGS = $(shipped_cflags)
tests_learn_cases_LDFLAGS = $(case_ldflags)
tests_learn_cases_LDADD = $(case_library)
