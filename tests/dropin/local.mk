# cases.h says how these programs are run.  No allocation in them may be optimised away.
case_cflags = $(AM_CFLAGS) -fno-builtin
case_ldflags = -no-install -Wl,-z,now
case_module_flags = -module -avoid-version -shared -rpath /nowhere
case_library = tests/dropin/libcases.la

check_LTLIBRARIES += tests/dropin/libcases.la tests/dropin/liblifetime.la tests/dropin/tls_plugin.la

tests_dropin_libcases_la_SOURCES = tests/dropin/cases.h tests/dropin/helpers.c tests/dropin/runner.c
tests_dropin_libcases_la_CFLAGS = $(case_cflags)
# Timers are in a library of their own before glibc 2.34.
tests_dropin_libcases_la_LIBADD = -lrt

tests_dropin_liblifetime_la_SOURCES = tests/dropin/lifetime.h tests/dropin/lifetime_library.c
tests_dropin_liblifetime_la_LDFLAGS = -avoid-version -shared -rpath /nowhere

tests_dropin_tls_plugin_la_SOURCES = tests/dropin/tls_plugin.c
tests_dropin_tls_plugin_la_LDFLAGS = $(case_module_flags)

dropin_tests = tests/dropin/calls tests/dropin/tuning tests/dropin/confined tests/dropin/threads \
	tests/dropin/lifetime tests/dropin/own_malloc tests/dropin/operators tests/dropin/new_handler \
	tests/dropin/forks tests/dropin/hooks
check_PROGRAMS += $(dropin_tests)
TESTS += $(dropin_tests)

tests_dropin_calls_SOURCES = tests/dropin/calls.c
tests_dropin_calls_CFLAGS = $(case_cflags)
tests_dropin_calls_LDFLAGS = $(case_ldflags)
tests_dropin_calls_LDADD = $(case_library)

tests_dropin_tuning_SOURCES = tests/dropin/tuning.c
tests_dropin_tuning_CFLAGS = $(case_cflags)
tests_dropin_tuning_LDFLAGS = $(case_ldflags)
tests_dropin_tuning_LDADD = $(case_library)

tests_dropin_confined_SOURCES = tests/dropin/confined.c
tests_dropin_confined_CFLAGS = $(case_cflags)
tests_dropin_confined_LDFLAGS = $(case_ldflags)
tests_dropin_confined_LDADD = $(case_library)

tests_dropin_threads_SOURCES = tests/dropin/threads.c
tests_dropin_threads_CFLAGS = $(case_cflags)
tests_dropin_threads_LDFLAGS = $(case_ldflags)
tests_dropin_threads_LDADD = $(case_library)

tests_dropin_forks_SOURCES = tests/dropin/forks.c
tests_dropin_forks_CFLAGS = $(case_cflags)
tests_dropin_forks_LDFLAGS = $(case_ldflags)
tests_dropin_forks_LDADD = $(case_library)

tests_dropin_hooks_SOURCES = tests/dropin/hooks.c
tests_dropin_hooks_CFLAGS = $(case_cflags)
tests_dropin_hooks_LDFLAGS = $(case_ldflags) -export-dynamic
tests_dropin_hooks_LDADD = $(case_library)

tests_dropin_lifetime_SOURCES = tests/dropin/lifetime.c
tests_dropin_lifetime_CFLAGS = $(case_cflags)
tests_dropin_lifetime_LDFLAGS = $(case_ldflags) -Wl,--no-as-needed
tests_dropin_lifetime_LDADD = $(case_library) tests/dropin/liblifetime.la

tests_dropin_own_malloc_SOURCES = tests/dropin/own_malloc.c
tests_dropin_own_malloc_CFLAGS = $(case_cflags)
tests_dropin_own_malloc_LDFLAGS = $(case_ldflags)
tests_dropin_own_malloc_LDADD = $(case_library)

tests_dropin_operators_SOURCES = tests/dropin/operators.cc
tests_dropin_operators_CXXFLAGS = $(AM_CXXFLAGS) -fno-builtin
tests_dropin_operators_LDFLAGS = $(case_ldflags)
tests_dropin_operators_LDADD = $(case_library)

tests_dropin_new_handler_SOURCES = tests/dropin/new_handler.cc
tests_dropin_new_handler_CXXFLAGS = $(AM_CXXFLAGS) -fno-builtin
tests_dropin_new_handler_LDFLAGS = $(case_ldflags)
tests_dropin_new_handler_LDADD = $(case_library)

EXTRA_DIST += tests/dropin/.clang-tidy
