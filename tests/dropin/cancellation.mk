dropin_tests += tests/dropin/cancellation

tests_dropin_cancellation_SOURCES = tests/dropin/cancellation.c
tests_dropin_cancellation_CFLAGS = $(case_cflags)
tests_dropin_cancellation_LDFLAGS = $(case_ldflags)
tests_dropin_cancellation_LDADD = $(case_library)
