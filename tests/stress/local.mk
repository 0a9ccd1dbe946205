stress_scripts = tests/stress/bounds.sh tests/stress/out-of-memory.sh tests/stress/races.sh \
	tests/stress/stress.sh
TESTS += $(stress_scripts)
EXTRA_DIST += $(stress_scripts) tests/stress/common.sh tests/stress/sanitizer_maps.c \
	tests/stress/sanitizer_thread.c tests/stress/real-programs tests/stress/samples
AM_TESTS_ENVIRONMENT += export TEST_CC='$(CC)';

check_PROGRAMS += tests/stress/bounds tests/stress/exhaust \
	tests/stress/faults tests/stress/fork_stdio tests/stress/stalls tests/stress/stress

# Or the compiler would drop allocations that it can see are unused.
stress_cflags = $(AM_CFLAGS) -fno-builtin

tests_stress_bounds_CFLAGS = $(stress_cflags)
tests_stress_exhaust_CFLAGS = $(stress_cflags)
tests_stress_fork_stdio_CFLAGS = $(stress_cflags)

# These two replace syscall().
hooked_sources = preload/site/exports.c preload/base/os.c

tests_stress_stalls_SOURCES = tests/stress/stalls.c $(hooked_sources)
tests_stress_stalls_CFLAGS = $(stress_cflags)
tests_stress_stalls_LDFLAGS = -export-dynamic

tests_stress_faults_SOURCES = tests/stress/faults.c $(hooked_sources)
tests_stress_faults_CFLAGS = $(stress_cflags)
tests_stress_faults_LDFLAGS = -export-dynamic

tests_stress_stress_SOURCES = tests/stress/stress.c tests/stress/batch.c tests/stress/batch.h \
	tests/stress/cohort.c tests/stress/cohort.h tests/stress/support.h \
	tests/stress/totals.c tests/stress/totals.h
tests_stress_stress_CFLAGS = $(stress_cflags)

# The shim with its assertions, which also walks the whole heap twice a second and at each trim.
check_LTLIBRARIES += tests/stress/libmcxtshim-debug.la
tests_stress_libmcxtshim_debug_la_SOURCES = $(libmcxtshim_la_SOURCES)
tests_stress_libmcxtshim_debug_la_CPPFLAGS = $(libmcxtshim_la_CPPFLAGS) -DMCXT_DEBUG
tests_stress_libmcxtshim_debug_la_CFLAGS = $(libmcxtshim_la_CFLAGS)
tests_stress_libmcxtshim_debug_la_LDFLAGS = $(libmcxtshim_la_LDFLAGS)
EXTRA_tests_stress_libmcxtshim_debug_la_DEPENDENCIES = $(shim_deps)
