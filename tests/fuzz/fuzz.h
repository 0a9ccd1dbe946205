/* What libFuzzer calls, and how a harness reports a broken promise. */
#ifndef MCXT_TESTS_FUZZ_H
#define MCXT_TESTS_FUZZ_H

#include <stddef.h>
#include <stdint.h>

#undef NDEBUG
#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
