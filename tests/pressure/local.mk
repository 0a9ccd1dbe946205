# Each is a script that passes its name to tests/pressure/cases, which with no argument runs them all.
pressure_tests = \
	tests/pressure/aligned_map_count.case \
	tests/pressure/connection_spike.case \
	tests/pressure/cross_pool_frees.case \
	tests/pressure/holes_among_far_larger_chunks.case \
	tests/pressure/holes_among_slightly_larger_chunks.case \
	tests/pressure/holes_of_another_site.case \
	tests/pressure/huge_aligned_tensors.case \
	tests/pressure/idle_after_spikes.case \
	tests/pressure/idle_threads_many_sites.case \
	tests/pressure/large_map_count.case \
	tests/pressure/many_large_chunks_grow_without_a_copy.case \
	tests/pressure/medium_churn_faults.case \
	tests/pressure/paced_requests.case \
	tests/pressure/per_thread_records.case \
	tests/pressure/pool_shares_cache.case \
	tests/pressure/regrowth_stall.case \
	tests/pressure/scan_batches.case \
	tests/pressure/sleeping_threads_hold_little.case \
	tests/pressure/sparse_calloc_128k.case \
	tests/pressure/task_results_kept.case \
	tests/pressure/teardown_syscalls.case \
	tests/pressure/threads_do_not_share_cache_lines.case \
	tests/pressure/trickle_after_spikes.case \
	tests/pressure/trim_sleeping_workers.case

TESTS += $(pressure_tests)
CLEANFILES += $(pressure_tests)
EXTRA_DIST += tests/pressure/.clang-tidy

# The case_* variables are from tests/dropin/local.mk.
check_PROGRAMS += tests/pressure/cases
tests_pressure_cases_SOURCES = tests/pressure/cache_lines.c tests/pressure/faults.c \
	tests/pressure/holes.c tests/pressure/idle.c tests/pressure/large_heaps.c tests/pressure/sites.c \
	tests/pressure/support.c tests/pressure/support.h tests/pressure/threads.c
tests_pressure_cases_CFLAGS = $(case_cflags)
tests_pressure_cases_LDFLAGS = $(case_ldflags)
tests_pressure_cases_LDADD = $(case_library)

$(pressure_tests): tests/pressure/cases$(EXEEXT)
	$(AM_V_GEN)printf '#!/bin/sh\nexec "%s" %s\n' '$(abs_builddir)/tests/pressure/cases' \
		"$$(basename $@ .case)" >$@ && chmod +x $@
