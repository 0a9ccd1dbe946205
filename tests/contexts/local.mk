check_PROGRAMS += tests/contexts/test_paged
TESTS += tests/contexts/test_paged

tests_contexts_test_paged_SOURCES = tests/contexts/test_paged.c $(paged_context_sources)
tests_contexts_test_paged_CPPFLAGS = $(AM_CPPFLAGS) -DMCXT_PAGED
tests_contexts_test_paged_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_contexts_test_paged_LDADD = $(CHECK_LIBS)
