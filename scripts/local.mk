noinst_PROGRAMS += order-service
order_service_SOURCES = \
	scripts/order_service/main.c \
	scripts/order_service/records.c scripts/order_service/records.h \
	scripts/order_service/request.c scripts/order_service/request.h \
	scripts/order_service/traffic.c scripts/order_service/traffic.h \
	scripts/order_service/util.c scripts/order_service/util.h

# install.mk installs it.
noinst_PROGRAMS += mcxt-replay
mcxt_replay_SOURCES = $(paged_context_sources) \
	preload/learn/lifetimes.c preload/learn/lifetimes.h \
	scripts/replay/fates.c scripts/replay/fates.h \
	scripts/replay/main.c \
	scripts/replay/replay.c scripts/replay/replay.h \
	scripts/replay/trace.c scripts/replay/trace.h
mcxt_replay_CPPFLAGS = $(AM_CPPFLAGS) -DMCXT_PAGED

EXTRA_DIST += scripts/build scripts/check scripts/demo scripts/common.sh scripts/packages.txt \
	scripts/build-portable scripts/check-aarch64 scripts/check-compilers \
	scripts/check-platforms scripts/releases.sh \
	scripts/release scripts/check_layers.py scripts/layers.txt \
	scripts/mcxt_tool tests/formats tests/python pyproject.toml .clang-format .clang-tidy

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

# For scripts/check, which gives clang-tidy one set of flags for all files.
.PHONY: print-lint-flags
print-lint-flags:
	@printf '%s\n' $(DEFS) $(AM_CPPFLAGS) $(lint_cppflags) $(CPPFLAGS) $(CHECK_CFLAGS)

# For the scripts that run the drop-in tests elsewhere: those tests, and what they load or start.
.PHONY: print-dropin-tests print-dropin-subjects
print-dropin-tests:
	@echo $(dropin_tests)
print-dropin-subjects:
	@echo $(check_LTLIBRARIES) $(filter tests/dropin/%,$(check_PROGRAMS))
