#include "place/encoding.h"

#define HIGH_SURROGATES 0xd800
#define LOW_SURROGATES 0xdc00
#define SURROGATE_BITS 10

/* Without a mark, the first character tells: any line of a rules file starts with ASCII. */
static bool is_big_endian(struct slice bytes)
{
    return bytes.start[0] == '\0' || slice_take(&bytes, "\xfe\xff");
}

bool encoding_is_utf16(struct slice bytes)
{
    return slice_length(bytes) >= 2 &&
           (is_big_endian(bytes) || bytes.start[1] == '\0' || slice_take(&bytes, "\xff\xfe"));
}

size_t encoding_utf8_capacity(struct slice utf16)
{
    return slice_length(utf16) / 2 * 3 + 1;
}

static uint32_t take_unit(struct slice *rest, bool big_endian)
{
    if (slice_length(*rest) < 2) {
        rest->start = rest->end;
        return 0;
    }
    const unsigned char *bytes = (const unsigned char *)rest->start;
    rest->start += 2;
    return (uint32_t)bytes[!big_endian] << 8 | bytes[big_endian];
}

static bool is_among(uint32_t unit, uint32_t surrogates)
{
    return unit >> SURROGATE_BITS == surrogates >> SURROGATE_BITS;
}

static uint32_t take_character(struct slice *rest, bool big_endian)
{
    uint32_t first = take_unit(rest, big_endian);
    if (!is_among(first, HIGH_SURROGATES))
        return is_among(first, LOW_SURROGATES) ? 0 : first;
    uint32_t second = take_unit(rest, big_endian);
    if (!is_among(second, LOW_SURROGATES))
        return 0;
    return 0x10000 + ((first - HIGH_SURROGATES) << SURROGATE_BITS) + (second - LOW_SURROGATES);
}

static char *put_utf8(char *next, uint32_t code)
{
    static const unsigned char first_byte_marks[] = {0x00, 0xc0, 0xe0, 0xf0};

    unsigned trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *next++ = (char)(first_byte_marks[trailing] | code >> 6 * trailing);
    while (trailing-- > 0)
        *next++ = (char)(0x80 | (code >> 6 * trailing & 0x3f));
    return next;
}

struct slice encoding_to_utf8(struct slice utf16, char *buffer)
{
    bool big_endian = is_big_endian(utf16);
    char *next = buffer;
    while (!slice_is_empty(utf16))
        next = put_utf8(next, take_character(&utf16, big_endian));
    return (struct slice){buffer, next};
}
