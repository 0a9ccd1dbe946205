# Each of these is a script that passes its name to run.sh, so that each harness reports apart.
fuzz_tests = tests/fuzz/demangle.fuzz tests/fuzz/eh_frame.fuzz tests/fuzz/rules.fuzz \
	tests/fuzz/symbols.fuzz
TESTS += $(fuzz_tests)
CLEANFILES += $(fuzz_tests)
EXTRA_DIST += tests/fuzz/fuzz.h tests/fuzz/fuzz_demangle.c tests/fuzz/fuzz_eh_frame.c \
	tests/fuzz/fuzz_symbols.c tests/fuzz/run.sh

$(fuzz_tests): Makefile
	$(AM_V_GEN)$(MKDIR_P) tests/fuzz && \
	printf '#!/bin/sh\nRULES_SOURCES="%s" exec "%s" %s "$$@"\n' '$(fuzz_rules_sources)' \
		'$(abs_srcdir)/tests/fuzz/run.sh' "$$(basename $@ .fuzz)" >$@ && \
	chmod +x $@
