settings_tests = \
	tests/settings/test_report \
	tests/settings/test_rules \
	tests/settings/test_settings \
	tests/settings/test_text

check_PROGRAMS += $(settings_tests) tests/settings/probe
TESTS += $(settings_tests)
EXTRA_DIST += tests/settings/expected tests/settings/fuzz_rules.c tests/settings/seeds

check_LTLIBRARIES += tests/settings/libsubject.la tests/settings/libsupport.la
tests_settings_libsubject_la_SOURCES = $(text_sources) $(settings_sources) $(report_sources) \
	preload/base/os.c tests/settings/fakes.c tests/settings/fakes.h
tests_settings_libsubject_la_CPPFLAGS = $(AM_CPPFLAGS)
tests_settings_libsupport_la_SOURCES = tests/settings/support.c tests/settings/support.h
tests_settings_libsupport_la_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_settings_libsupport_la_LIBADD = tests/settings/libsubject.la $(CHECK_LIBS)

tests_settings_probe_LDADD = tests/settings/libsubject.la

tests_settings_test_report_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) \
	-DEXPECTED_FOLDER='"$(abs_top_srcdir)/tests/settings/expected"'
tests_settings_test_report_LDADD = tests/settings/libsupport.la

tests_settings_test_rules_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS)
tests_settings_test_rules_LDADD = tests/settings/libsupport.la

tests_settings_test_settings_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS)
tests_settings_test_settings_LDFLAGS = -Wl,--wrap=getauxval -Wl,--wrap=__libc_stack_end
tests_settings_test_settings_LDADD = tests/settings/libsupport.la

tests_settings_test_text_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS)
tests_settings_test_text_LDADD = tests/settings/libsupport.la

# What the libFuzzer harness is built from.
fuzz_rules_sources = tests/settings/fuzz_rules.c tests/settings/fakes.c \
	preload/base/os.c preload/base/quiet_write.c preload/base/text.c \
	preload/place/encoding.c preload/place/glob.c preload/place/rule_list.c \
	preload/place/rule_parser.c preload/place/rules.c preload/base/slice.c
lint_cppflags += -DEXPECTED_FOLDER='"expected"'
