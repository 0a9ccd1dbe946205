# The case_* variables are from tests/dropin/local.mk.
check_PROGRAMS += tests/platforms/page_return
check_LTLIBRARIES += tests/platforms/pages_16k.la tests/platforms/pages_64k.la
TESTS += tests/platforms/page_return tests/platforms/large-pages.sh
EXTRA_DIST += tests/platforms/large-pages.sh tests/platforms/emulate.c \
	tests/platforms/in-root.sh tests/platforms/under-glibc.sh tests/platforms/under-gvisor.sh

tests_platforms_page_return_CFLAGS = $(case_cflags)
tests_platforms_page_return_LDFLAGS = $(case_ldflags)
tests_platforms_page_return_LDADD = $(case_library)

large_pages_sources = tests/platforms/large_pages.c preload/site/exports.c preload/base/os.c

tests_platforms_pages_16k_la_SOURCES = $(large_pages_sources)
tests_platforms_pages_16k_la_CPPFLAGS = $(AM_CPPFLAGS) -DPAGE_BYTES=16384
tests_platforms_pages_16k_la_LDFLAGS = $(case_module_flags) -Wl,-z,now

tests_platforms_pages_64k_la_SOURCES = $(large_pages_sources)
tests_platforms_pages_64k_la_CPPFLAGS = $(AM_CPPFLAGS) -DPAGE_BYTES=65536
tests_platforms_pages_64k_la_LDFLAGS = $(case_module_flags) -Wl,-z,now
lint_cppflags += -DPAGE_BYTES=65536
