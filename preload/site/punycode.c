/*
 * The ASCII characters come first, in order.  Each number after the delimiter then says which
 * other character to insert, and where.  They are inserted straight into the UTF-8 of the result,
 * so no array of code points is needed.
 */
#include "site/punycode.h"

/* The parameters of RFC 3492, section 5. */
#define BASE 36
#define T_MIN 1
#define T_MAX 26
#define SKEW 38
#define DAMP 700
#define INITIAL_BIAS 72
#define INITIAL_CODE_POINT 0x80

#define LAST_CODE_POINT 0x10ffff

static bool read_delta(struct bytes *digits, uint64_t bias, uint64_t *delta)
{
    *delta = 0;
    for (uint64_t weight = 1, k = BASE; weight <= UINT32_MAX; k += BASE) {
        uint8_t letter = BYTES_READ(digits, uint8_t);
        bool is_letter = letter >= 'a' && letter <= 'z';
        if (!is_letter && (letter < '0' || letter > '9'))
            return false;
        uint64_t digit = is_letter ? letter - 'a' : letter - '0' + 26;
        uint64_t threshold = k <= bias ? T_MIN : min_size(k - bias, T_MAX);
        *delta += digit * weight;
        if (digit < threshold)
            return true;
        weight *= BASE - threshold;
    }
    return false;
}

static uint64_t adapt_bias(uint64_t delta, size_t count, bool is_first)
{
    delta /= is_first ? DAMP : 2;
    delta += delta / count;
    uint64_t k = 0;
    for (; delta > (BASE - T_MIN) * T_MAX / 2; k += BASE)
        delta /= BASE - T_MIN;
    return k + (BASE - T_MIN + 1) * delta / (delta + SKEW);
}

/* For a code point above ASCII.  Returns the number of bytes. */
static size_t encode_utf8(uint64_t code_point, uint8_t bytes[4])
{
    size_t length = 2 + (code_point >= 0x800) + (code_point >= 0x10000);
    for (size_t i = length - 1; i > 0; i--, code_point >>= 6)
        bytes[i] = (uint8_t)(0x80 | (code_point & 0x3f));
    bytes[0] = (uint8_t)(0xff00 >> length | code_point);
    return length;
}

/* Puts the character after the first `position` of those from `start` on. */
static bool insert(struct plain_name *name, char *start, size_t position, uint64_t code_point)
{
    char *place = start;
    for (; place < name->end; place++) {
        bool starts_character = (*place & 0xc0) != 0x80;
        if (starts_character && position-- == 0)
            break;
    }
    size_t following = (size_t)(name->end - place);
    uint8_t bytes[4];
    size_t length = encode_utf8(code_point, bytes);
    if (!plain_name_append(name, bytes_of(bytes, length)))
        return false;
    memmove(place + length, place, following);
    memcpy(place, bytes, length);
    return true;
}

bool punycode_decode(struct bytes encoded, struct plain_name *name)
{
    char *start = name->end;
    const uint8_t *delimiter = memrchr(encoded.next, '_', encoded.left);
    size_t count = delimiter != NULL ? (size_t)(delimiter - encoded.next) : 0;
    if (!plain_name_append(name, bytes_take(&encoded, count)))
        return false;
    bytes_take(&encoded, delimiter != NULL);

    uint64_t code_point = INITIAL_CODE_POINT, bias = INITIAL_BIAS, position = 0;
    for (bool is_first = true; encoded.left != 0; is_first = false) {
        uint64_t delta;
        if (!read_delta(&encoded, bias, &delta))
            return false;
        count++;
        bias = adapt_bias(delta, count, is_first);
        code_point += (position + delta) / count;
        position = (position + delta) % count;
        if (code_point > LAST_CODE_POINT || !insert(name, start, position++, code_point))
            return false;
    }
    return true;
}
