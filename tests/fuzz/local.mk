# Each of these is a name to pass to run.sh, so that the harnesses run and report separately.
fuzz_tests = tests/fuzz/demangle.fuzz tests/fuzz/eh_frame.fuzz tests/fuzz/symbols.fuzz
TESTS += $(fuzz_tests)
CLEANFILES += $(fuzz_tests)
EXTRA_DIST += tests/fuzz/fuzz.h tests/fuzz/fuzz_demangle.c tests/fuzz/fuzz_eh_frame.c \
	tests/fuzz/fuzz_symbols.c tests/fuzz/run.sh

$(fuzz_tests):
	$(AM_V_GEN)$(MKDIR_P) tests/fuzz && \
	printf '#!/bin/sh\nexec "%s" %s\n' '$(abs_srcdir)/tests/fuzz/run.sh' "$$(basename $@ .fuzz)" >$@ && \
	chmod +x $@
