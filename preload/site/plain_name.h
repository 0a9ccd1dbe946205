/* The buffer that a demangler writes a name into. */
#ifndef MCXT_PLAIN_NAME_H
#define MCXT_PLAIN_NAME_H

#include "site/bytes.h"

struct plain_name {
    char *end;
    size_t room; /* from `end`; one byte of it is kept for the terminator */
};

/* False, with nothing written, if `text` does not fit. */
static inline bool plain_name_append(struct plain_name *name, struct bytes text)
{
    if (text.failed || text.left >= name->room)
        return false;
    name->end = mempcpy(name->end, text.next, text.left);
    name->room -= text.left;
    return true;
}

/* In base 10 or 16. */
static inline bool plain_name_append_number(struct plain_name *name, uint64_t number, unsigned base)
{
    char digits[sizeof "18446744073709551615"];
    size_t first = sizeof digits;
    do {
        digits[--first] = "0123456789abcdef"[number % base];
        number /= base;
    } while (number != 0);
    return plain_name_append(name, bytes_of(digits + first, sizeof digits - first));
}

#endif
