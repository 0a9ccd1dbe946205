EXTRA_DIST += tests/suite.h tests/syscall_words.h tests/libc_to_syscall.h

# `make check` makes BUILT_SOURCES first, and so says what is missing before the compiler does.
BUILT_SOURCES += $(if $(filter check,$(MAKECMDGOALS)),test-tools)
.PHONY: test-tools
test-tools:
	@test -z '$(MISSING_TEST_TOOLS)' || { \
		echo 'The tests need these. Install them, and configure again: $(MISSING_TEST_TOOLS)' >&2; \
		exit 1; }

include tests/contexts/local.mk
include tests/library/local.mk
include tests/shim/local.mk
include tests/live/local.mk
include tests/dropin/local.mk
include tests/dropin/cancellation.mk
include tests/platforms/local.mk
include tests/misuse/local.mk
include tests/stress/local.mk
include tests/pressure/local.mk
include tests/pages/local.mk
include tests/learn/local.mk
include tests/foreign/local.mk
include tests/settings/local.mk
include tests/site/local.mk
include tests/fuzz/local.mk
include tests/install/local.mk
