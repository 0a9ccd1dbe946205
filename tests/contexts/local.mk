check_PROGRAMS += tests/contexts/test_api tests/contexts/test_model
TESTS += tests/contexts/test_api tests/contexts/test_model

tests_contexts_test_api_SOURCES = tests/contexts/test_api.c tests/contexts/run_tests.h
tests_contexts_test_api_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_contexts_test_api_LDADD = libmcxt.la $(CHECK_LIBS)

# From the sources, since the library does not export the method table.
tests_contexts_test_model_SOURCES = tests/contexts/test_model.c tests/contexts/run_tests.h \
	$(context_sources) $(library_sources)
tests_contexts_test_model_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_contexts_test_model_LDADD = $(CHECK_LIBS)
