# The benchmarks compile their own tools when they run, so `make` builds nothing here.
EXTRA_DIST += tests/bench/README.md tests/bench/reproduce tests/bench/run \
	tests/bench/test_bench.py tests/bench/harness tests/bench/tools tests/bench/workloads
