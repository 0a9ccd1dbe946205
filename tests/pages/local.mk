TESTS += tests/pages/test_decay tests/pages/cases
check_PROGRAMS += tests/pages/test_decay tests/pages/cases
EXTRA_DIST += tests/pages/.clang-tidy

tests_pages_test_decay_SOURCES = tests/pages/test_decay.c preload/pages/decay.c
tests_pages_test_decay_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_pages_test_decay_LDADD = $(CHECK_LIBS)

# The case_* variables are from tests/dropin/local.mk.
tests_pages_cases_SOURCES = tests/pages/background.c tests/pages/chunks.c tests/pages/settings.c \
	tests/pressure/support.c tests/pressure/support.h
tests_pages_cases_CFLAGS = $(case_cflags)
tests_pages_cases_LDFLAGS = $(case_ldflags)
tests_pages_cases_LDADD = $(case_library)

check_LTLIBRARIES += tests/pages/free_wrapper.la
tests_pages_free_wrapper_la_SOURCES = tests/pages/free_wrapper.c
tests_pages_free_wrapper_la_LDFLAGS = $(case_module_flags)
