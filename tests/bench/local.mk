# The shim's benchmarks compile their own tools when they run, and so does contexts/compare.
# That includes the counting shim, which tools/build-counting-shim makes in a folder of its own.
EXTRA_DIST += tests/bench/README.md tests/bench/reproduce tests/bench/run \
	tests/bench/test_bench.py tests/bench/harness tests/bench/tools tests/bench/workloads \
	tests/bench/contexts

# -no-install makes it a real executable, where libtool would put a wrapper script.
noinst_PROGRAMS += bench-contexts
bench_contexts_SOURCES = tests/bench/contexts/main.c tests/bench/contexts/small.c \
	tests/bench/contexts/sweep.c
bench_contexts_CFLAGS = $(AM_CFLAGS) -O2 -fno-plt
bench_contexts_LDFLAGS = -no-install
bench_contexts_LDADD = libmcxt.la
