/*
 * A bounded reader for data that we did not write.
 *
 * A read past the end gives zero and marks the reader as failed for good, so a parser
 * can read a whole record and check once.
 */
#ifndef MCXT_BYTES_H
#define MCXT_BYTES_H

#include "compiler.h"

#include <string.h>

struct bytes {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct bytes bytes_of(const void *start, size_t size)
{
    return (struct bytes){.next = start, .left = size};
}

static inline struct bytes bytes_failure(void)
{
    return (struct bytes){.failed = true};
}

/* Splits off the next `size` bytes. */
static inline struct bytes bytes_take(struct bytes *bytes, uint64_t size)
{
    if (bytes->next == NULL || size > bytes->left) {
        *bytes = bytes_failure();
        return *bytes;
    }
    struct bytes taken = bytes_of(bytes->next, size);
    bytes->next += size;
    bytes->left -= size;
    return taken;
}

static inline struct bytes bytes_slice(struct bytes bytes, uint64_t offset, uint64_t size)
{
    bytes_take(&bytes, offset);
    return bytes_take(&bytes, size);
}

/* Copies, because nothing promises that the data is aligned. */
static inline bool bytes_read(struct bytes *bytes, void *value, size_t size)
{
    struct bytes taken = bytes_take(bytes, size);
    if (taken.failed)
        memset(value, 0, size);
    else
        memcpy(value, taken.next, size);
    return !taken.failed;
}

#define BYTES_READ(bytes, type)                                                                    \
    ({                                                                                             \
        type value_read;                                                                           \
        bytes_read(bytes, &value_read, sizeof value_read);                                         \
        value_read;                                                                                \
    })

/* A LEB128 number: seven bits a byte, lowest first, the top bit set on all but the last. */
static inline uint64_t bytes_leb128(struct bytes *bytes, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = BYTES_READ(bytes, uint8_t);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40))
            value |= ~(uint64_t)0x7f << shift;
        return value;
    }
    *bytes = bytes_failure();
    return 0;
}

static inline uint64_t bytes_uleb(struct bytes *bytes)
{
    return bytes_leb128(bytes, false);
}

/* In two's complement, so that arithmetic on a wild value wraps instead of overflowing. */
static inline uint64_t bytes_sleb(struct bytes *bytes)
{
    return bytes_leb128(bytes, true);
}

/* NULL unless the string ends within bounds. */
static inline const char *bytes_string(struct bytes *bytes)
{
    size_t length = bytes->left == 0 ? 0 : strnlen((const char *)bytes->next, bytes->left);
    return (const char *)bytes_take(bytes, length + 1).next;
}

#define HASH_START UINT64_C(0xcbf29ce484222325)

/* FNV-1a.  Stored site IDs depend on it. */
static inline uint64_t bytes_hash(struct bytes bytes, uint64_t hash)
{
    for (size_t i = 0; i < bytes.left; i++)
        hash = (hash ^ bytes.next[i]) * UINT64_C(0x100000001b3);
    return hash;
}

#endif
