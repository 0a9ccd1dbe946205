/* Compiler hints and address arithmetic, shared by libmcxt and the shim. */
#ifndef MCXT_COMPILER_H
#define MCXT_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Tells the compiler what the caller has made sure of. */
#define ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())

/* Part of a fast path: inlined whatever the compiler thinks of its size. */
#define MCXT_FAST static inline __attribute__((always_inline))
/* Kept out of its caller, so that the caller needs no stack frame. */
#define MCXT_SLOW __attribute__((noinline))
/* Runs once, or only when something has gone wrong. */
#define MCXT_COLD __attribute__((noinline, cold))
#define MCXT_EXPORT __attribute__((visibility("default")))
/* On the declaration of a variable, so that it is reached without the GOT. */
#define MCXT_HIDDEN __attribute__((visibility("hidden")))
/*
 * For what the shim's constructors use.  The loader has written to this section already, so a
 * program that never allocates takes no page fault for it.
 */
#define MCXT_STARTUP_DATA __attribute__((section(".data")))

/* gcc wants an alias to repeat its target's attributes; clang has no way to. */
#if __has_attribute(copy)
#define ALIAS_OF(target) __attribute__((alias(#target), copy(target)))
#else
#define ALIAS_OF(target) __attribute__((alias(#target)))
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define CACHE_LINE 64

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Tells the compiler that a pointer is not NULL, so that an inlining caller need not test it. */
MCXT_FAST void *not_null(void *pointer)
{
    if (!pointer)
        __builtin_unreachable();
    return pointer;
}

static inline bool is_power_of_two(size_t value)
{
    return value != 0 && (value & (value - 1)) == 0;
}

static inline size_t align_down(size_t value, size_t alignment)
{
    return value & ~(alignment - 1);
}

static inline size_t align_up(size_t value, size_t alignment)
{
    return align_down(value + alignment - 1, alignment);
}

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* Without a call into libgcc, which is what the builtin makes on baseline x86-64. */
static inline unsigned count_bits(uint64_t bits)
{
    bits -= bits >> 1 & UINT64_C(0x5555555555555555);
    bits = (bits & UINT64_C(0x3333333333333333)) + (bits >> 2 & UINT64_C(0x3333333333333333));
    bits = (bits + (bits >> 4)) & UINT64_C(0x0F0F0F0F0F0F0F0F);
    return (unsigned)(bits * UINT64_C(0x0101010101010101) >> 56);
}

/* The three below are undefined for zero. */
static inline unsigned lowest_bit(uint64_t bits)
{
    return (unsigned)__builtin_ctzll(bits);
}

static inline unsigned highest_bit(uint64_t bits)
{
    return 63 ^ (unsigned)__builtin_clzll(bits);
}

static inline unsigned ceil_log2(uint64_t value)
{
    return value == 1 ? 0 : highest_bit(value - 1) + 1;
}

#endif
