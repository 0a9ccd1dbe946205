check_LTLIBRARIES += tests/site/libsite.la
tests_site_libsite_la_SOURCES = $(elf_sources) $(file_sources) $(text_sources) \
	preload/base/os.c preload/site/exports.c
tests_site_libsite_la_CPPFLAGS = $(AM_CPPFLAGS)

site_tests = tests/site/test_demangle tests/site/test_plugins tests/site/test_unwind
site_test_libs = tests/site/libsite.la $(CHECK_LIBS)
check_PROGRAMS += $(site_tests) tests/site/describe_self
TESTS += $(site_tests) tests/site/test_launch.sh
EXTRA_DIST += tests/site/plugin.c tests/site/test_launch.sh

tests_site_describe_self_LDADD = tests/site/libsite.la

tests_site_test_demangle_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_site_test_demangle_LDADD = $(site_test_libs)

tests_site_test_unwind_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS) -O2 -fomit-frame-pointer
tests_site_test_unwind_LDADD = $(site_test_libs)

tests_site_test_plugins_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS) \
	-DPLUGIN_FOLDER='"$(abs_builddir)/tests/site"'
tests_site_test_plugins_LDFLAGS = -Wl,--wrap=getauxval
tests_site_test_plugins_LDADD = $(site_test_libs)
EXTRA_tests_site_test_plugins_DEPENDENCIES = $(site_plugins)

# Built without the user's flags, since the tests depend on exactly what is in them.
site_plugins = tests/site/plugin_first.so tests/site/plugin_other.so \
	tests/site/plugin_no_id.so tests/site/plugin_stripped.so
site_plugin_source = $(srcdir)/tests/site/plugin.c
site_plugin_link = $(AM_V_CCLD)$(MKDIR_P) tests/site && \
	$(CC) -shared -fPIC -O0 -o $@ $(site_plugin_source)
CLEANFILES += $(site_plugins)

tests/site/plugin_first.so: $(site_plugin_source)
	$(site_plugin_link) -DHIDDEN_NAME=first -Wl,--build-id=0x0123456789abcdef,--hash-style=gnu
tests/site/plugin_other.so: $(site_plugin_source)
	$(site_plugin_link) -DHIDDEN_NAME=other -Wl,--build-id=0xfedcba9876543210,--hash-style=gnu
tests/site/plugin_no_id.so: $(site_plugin_source)
	$(site_plugin_link) -DHIDDEN_NAME=first -Wl,--build-id=none
tests/site/plugin_stripped.so: $(site_plugin_source)
	$(site_plugin_link) -DHIDDEN_NAME=first -Wl,--build-id,--hash-style=sysv -s
lint_cppflags += -DPLUGIN_FOLDER='"plugins"'

dropin_tests += tests/site/layouts tests/site/own_r_debug

tests_site_own_r_debug_CFLAGS = $(case_cflags)
tests_site_own_r_debug_LDFLAGS = $(case_ldflags)
tests_site_own_r_debug_LDADD = $(case_library)

tests_site_layouts_CFLAGS = $(case_cflags)
tests_site_layouts_LDFLAGS = $(case_ldflags)
tests_site_layouts_LDADD = $(case_library)
EXTRA_tests_site_layouts_DEPENDENCIES = $(site_wrappers)

site_wrappers = tests/site/wrapper_plain.so tests/site/wrapper_realigning.so \
	tests/site/wrapper_bare.so tests/site/wrapper_prelinked.so tests/site/wrapper_high.so
site_wrapper_source = $(srcdir)/tests/site/wrapper_library.c
site_wrapper_link = $(AM_V_CCLD)$(MKDIR_P) tests/site && \
	$(CC) -shared -fPIC -O2 -Wl,-soname,wrapper.so -o $@ $(site_wrapper_source)
EXTRA_DIST += tests/site/wrapper_library.c
CLEANFILES += $(site_wrappers)

tests/site/wrapper_plain.so: $(site_wrapper_source)
	$(site_wrapper_link)
tests/site/wrapper_realigning.so: $(site_wrapper_source)
	$(site_wrapper_link) -DREALIGN
tests/site/wrapper_bare.so: $(site_wrapper_source)
	$(site_wrapper_link) -fno-asynchronous-unwind-tables -fno-unwind-tables -Wl,--no-eh-frame-hdr
tests/site/wrapper_prelinked.so: $(site_wrapper_source)
	$(site_wrapper_link) -Wl,-Ttext-segment=0x3000000000
tests/site/wrapper_high.so: $(site_wrapper_source)
	$(site_wrapper_link) -Wl,-Ttext-segment=0xffffffffff700000
