foreign_base_sources = preload/base/os.c preload/base/message.c preload/base/text.c \
	preload/base/quiet_write.c
# Libtool makes a shared object only of what it is told will be installed somewhere.
foreign_module_flags = -module -avoid-version -shared -rpath /nowhere

check_PROGRAMS += tests/foreign/test_system tests/foreign/scenarios
TESTS += tests/foreign/test_system tests/foreign/under-shim.sh
EXTRA_DIST += tests/foreign/under-shim.sh

tests_foreign_test_system_SOURCES = tests/foreign/test_system.c tests/foreign/support.h \
	$(system_sources) $(foreign_base_sources)
tests_foreign_test_system_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_foreign_test_system_LDFLAGS = -export-dynamic
tests_foreign_test_system_LDADD = $(CHECK_LIBS)

tests_foreign_scenarios_SOURCES = tests/foreign/scenarios.c tests/foreign/scenarios.h \
	tests/foreign/first_calls.c tests/foreign/support.h
tests_foreign_scenarios_CFLAGS = $(AM_CFLAGS) -fno-builtin

if WITH_JEMALLOC
check_PROGRAMS += tests/foreign/test_jemalloc
TESTS += tests/foreign/test_jemalloc
tests_foreign_test_jemalloc_SOURCES = tests/foreign/test_jemalloc.c tests/foreign/support.h \
	$(jemalloc_sources) $(foreign_base_sources) preload/base/address_set.c preload/base/gate.c
tests_foreign_test_jemalloc_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_foreign_test_jemalloc_LDFLAGS = -Wl,-z,now
tests_foreign_test_jemalloc_LDADD = $(jemalloc_object) $(CHECK_LIBS)
endif

check_LTLIBRARIES += tests/foreign/plugin.la tests/foreign/by_alias.la tests/foreign/by_next.la \
	tests/foreign/by_handle.la tests/foreign/own_heap.la tests/foreign/tracer.la \
	tests/foreign/libneighbour.la

tests_foreign_plugin_la_SOURCES = tests/foreign/plugin.c
tests_foreign_plugin_la_CFLAGS = $(AM_CFLAGS) -fno-builtin
tests_foreign_plugin_la_LDFLAGS = $(foreign_module_flags)

tests_foreign_by_alias_la_SOURCES = tests/foreign/interposer.c
tests_foreign_by_alias_la_CPPFLAGS = $(AM_CPPFLAGS) -DFORWARD_BY_ALIAS
tests_foreign_by_alias_la_LDFLAGS = $(foreign_module_flags)

tests_foreign_by_handle_la_SOURCES = tests/foreign/interposer.c
tests_foreign_by_handle_la_CPPFLAGS = $(AM_CPPFLAGS) -DFORWARD_BY_HANDLE
tests_foreign_by_handle_la_LDFLAGS = $(foreign_module_flags)

# With only the old kind of hash table, so that reading it is tested too.
tests_foreign_by_next_la_SOURCES = tests/foreign/interposer.c
tests_foreign_by_next_la_LDFLAGS = $(foreign_module_flags) -Wl,--hash-style=sysv

tests_foreign_own_heap_la_SOURCES = tests/foreign/own_heap.c
tests_foreign_own_heap_la_CFLAGS = $(AM_CFLAGS) -fno-builtin
tests_foreign_own_heap_la_LDFLAGS = $(foreign_module_flags)

tests_foreign_tracer_la_SOURCES = tests/foreign/tracer.c
tests_foreign_tracer_la_CFLAGS = $(AM_CFLAGS) -fno-builtin
tests_foreign_tracer_la_LDFLAGS = $(foreign_module_flags)

# Its IFUNC resolver may run before a PLT has been relocated.
tests_foreign_libneighbour_la_SOURCES = tests/foreign/neighbour.c tests/foreign/neighbour.h
tests_foreign_libneighbour_la_CFLAGS = $(case_cflags) -fno-plt
tests_foreign_libneighbour_la_LDFLAGS = -avoid-version -shared -rpath /nowhere -Wl,-z,now

dropin_tests += tests/foreign/lookups tests/foreign/startup

tests_foreign_lookups_SOURCES = tests/foreign/lookups.c
tests_foreign_lookups_CFLAGS = $(case_cflags)
tests_foreign_lookups_LDFLAGS = $(case_ldflags)
tests_foreign_lookups_LDADD = $(case_library) tests/foreign/libneighbour.la
EXTRA_tests_foreign_lookups_DEPENDENCIES = tests/foreign/plugin.la

tests_foreign_startup_SOURCES = tests/foreign/startup.c
tests_foreign_startup_CFLAGS = $(case_cflags)
tests_foreign_startup_LDFLAGS = $(case_ldflags)
tests_foreign_startup_LDADD = $(case_library) tests/foreign/libneighbour.la
