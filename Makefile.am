# One Makefile for the whole tree.  Each folder lists its files in a local.mk.

ACLOCAL_AMFLAGS = -I m4
ARFLAGS = cr

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include -I$(top_srcdir)/src -I$(top_srcdir)/preload
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR) \
	-fvisibility=hidden -pthread
AM_CXXFLAGS = -std=gnu++17 -Wall -Wextra -Wshadow $(WERROR) -pthread

# Not named MCXT_*, because the shim warns of variables with that prefix that it does not know.
AM_TESTS_ENVIRONMENT = export TEST_SHIM='$(abs_builddir)/libmcxtshim.so';

# The folders add to these.
shim_sources =
shim_libadd =
shim_deps =
lint_cppflags =
noinst_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
EXTRA_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES = libmcxtshim.so
EXTRA_DIST = README.md CONTRIBUTING.md docs debian

# install.mk installs these.  Their -rpath only tells libtool to make them shared.
noinst_LTLIBRARIES = libmcxt.la libmcxt-check.la libmcxtshim.la
include_HEADERS = include/mcxt.h

# Without these the compiler may turn the inside of calloc() into a call to calloc().
no_builtin_allocator = -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc \
	-fno-builtin-free -fno-builtin-aligned_alloc -fno-builtin-posix_memalign

# The loader must never run inside malloc: hence no lazy binding and no dynamic TLS.
# The start files would only add an empty _fini(), whose page brings 64 KiB of jemalloc with it.
# The shim is never unloaded, because its chunks outlive any dlclose().
# Its calls of its own exports go by name, which clang would inline unless told otherwise.
libmcxtshim_la_SOURCES = $(paged_context_sources) $(shim_sources)
libmcxtshim_la_CPPFLAGS = $(AM_CPPFLAGS) -DMCXT_PAGED
libmcxtshim_la_CFLAGS = $(AM_CFLAGS) -O2 $(no_builtin_allocator) -fno-plt -ftls-model=initial-exec \
	-fsemantic-interposition
libmcxtshim_la_LDFLAGS = -avoid-version -shared -rpath /nowhere -Wc,-nostartfiles -Wl,--as-needed \
	-Wl,-z,now -Wl,-z,relro -Wl,-z,noexecstack -Wl,-z,nodelete -Wl,-z,defs \
	-Wl,--dynamic-list=$(top_srcdir)/preload/api/by_name.list $(shim_libadd)
EXTRA_libmcxtshim_la_DEPENDENCIES = $(shim_deps)

# Renamed into place, since writing over a library crashes the processes that have it mapped.
libmcxtshim.so: libmcxtshim.la
	$(AM_V_GEN)cp .libs/$@ $@.new && mv -f $@.new $@

all-local: libmcxtshim.so

include install.mk
include src/local.mk
include preload/local.mk
include scripts/local.mk
include examples/local.mk
include tests/local.mk
include tests/bench/local.mk
