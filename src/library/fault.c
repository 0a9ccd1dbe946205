#include "fault.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void context_fault(const char *fault, const void *address)
{
    fprintf(stderr, "mcxt: %s: %p\n", fault, address);
    abort();
}

void fault_warn(const mcxt_context *context, const char *fault, const void *address)
{
    char name[101];
    int saved = errno;
    fprintf(stderr, "mcxt: %s: %p in \"%s\"\n", fault, address,
            fault_printable(name, sizeof name, context->name));
    errno = saved;
}

void *fault_fail_request(mcxt_context *context, int error, size_t size, unsigned flags)
{
    const mcxt_context *owner = error == ENOMEM && flags & MCXT_NO_HANDLER ? NULL : context;
    while (owner && !(owner->has_extras && extras_of(owner)->on_failure))
        owner = owner->parent;
    errno = error;
    if (owner)
        extras_of(owner)->on_failure(context, error, size, extras_of(owner)->failure_argument);
    errno = error;
    return NULL;
}

/* In UTF-8. */
static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

const char *fault_printable(char *copy, size_t room, const char *text)
{
    size_t length = text ? strnlen(text, room - 1) : 0;
    while (length > 0 && continues_character(text[length]))
        length--;
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)text[i];
        /* The C1 control characters, U+0080 to U+009F, take two bytes. */
        bool is_c1 = byte == 0xC2 && i + 1 < length && ((unsigned char)text[i + 1] & 0xE0) == 0x80;
        copy[i] = (char)(byte < ' ' || byte == 0x7F || is_c1 ? '?' : byte);
        if (is_c1)
            copy[++i] = '?';
    }
    copy[length] = '\0';
    return copy;
}
