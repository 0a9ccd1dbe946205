# Each test is compiled once, and linked with both builds of the library, and with a third that has
# its assertions on.
library_tests = tests/library/release tests/library/checking tests/library/debug \
	tests/library/c99_release tests/library/c99_checking \
	tests/library/cxx_release tests/library/cxx_checking
library_scripts = tests/library/exports.sh tests/library/sanitizer.sh tests/library/valgrind.sh
check_PROGRAMS += $(library_tests) tests/library/subject tests/library/sanitized_subject
TESTS += $(library_tests) $(library_scripts)
EXTRA_DIST += $(library_scripts) tests/library/expect.sh

library_model_sources = tests/library/model.c tests/library/model.h \
	tests/library/support.c tests/library/support.h
library_test_sources = $(library_model_sources) tests/library/runner.c tests/library/runner.h \
	tests/library/test_accounting.c \
	tests/library/test_alloc.c \
	tests/library/test_callbacks.c \
	tests/library/test_chunks.c \
	tests/library/test_failure.c \
	tests/library/test_misuse.c \
	tests/library/test_model.c \
	tests/library/test_options.c \
	tests/library/test_source.c \
	tests/library/test_tree.c \
	tests/library/test_types.c

# The flags go on the objects, since with a program's own flags Automake would compile them twice.
$(tests_library_debug_OBJECTS): AM_CFLAGS += $(CHECK_CFLAGS)
tests_library_release_SOURCES = $(library_test_sources)
tests_library_release_LDADD = libmcxt.la $(CHECK_LIBS)
tests_library_checking_SOURCES = $(library_test_sources)
tests_library_checking_LDADD = libmcxt-check.la $(CHECK_LIBS)

check_LTLIBRARIES += tests/library/libdebug.la
tests_library_libdebug_la_SOURCES = $(libmcxt_la_SOURCES)
tests_library_libdebug_la_CPPFLAGS = $(AM_CPPFLAGS) -DMCXT_DEBUG
tests_library_libdebug_la_CFLAGS = $(library_cflags)
tests_library_debug_SOURCES = $(library_test_sources) tests/library/test_assertions.c
tests_library_debug_LDADD = tests/library/libdebug.la $(CHECK_LIBS)

$(tests_library_c99_release_OBJECTS): AM_CFLAGS += -std=c99 -pedantic-errors -U_GNU_SOURCE
tests_library_c99_release_SOURCES = tests/library/from_c99.c
tests_library_c99_release_LDADD = libmcxt.la
tests_library_c99_checking_SOURCES = tests/library/from_c99.c
tests_library_c99_checking_LDADD = libmcxt-check.la

$(tests_library_cxx_release_OBJECTS): AM_CXXFLAGS += -std=c++11 -pedantic-errors
tests_library_cxx_release_SOURCES = tests/library/from_cxx.cc
tests_library_cxx_release_LDADD = libmcxt.la
tests_library_cxx_checking_SOURCES = tests/library/from_cxx.cc
tests_library_cxx_checking_LDADD = libmcxt-check.la

# Not behind libtool's wrapper script, which Valgrind would examine in its place.
tests_library_subject_SOURCES = tests/library/subject.c $(library_model_sources)
tests_library_subject_LDFLAGS = -no-install
tests_library_subject_LDADD = libmcxt-check.la

tests_library_sanitized_subject_SOURCES = $(tests_library_subject_SOURCES)
tests_library_sanitized_subject_CFLAGS = $(AM_CFLAGS) -fsanitize=address
tests_library_sanitized_subject_LDFLAGS = -no-install
tests_library_sanitized_subject_LDADD = libmcxt-check.la
