/* The public calls that make strings. */
#include <errno.h>
#include <string.h>

#include "fault.h"

/* Most results fit, and are then formatted only once. */
#define FIRST_TRY 256

static char *copy(mcxt_context *context, const char *text, size_t length)
{
    char *chunk = mcxt_alloc(context, length + 1);
    if (chunk) {
        memcpy(chunk, text, length);
        chunk[length] = '\0';
    }
    return chunk;
}

char *mcxt_strdup(mcxt_context *context, const char *text)
{
    return copy(context, text, strlen(text));
}

char *mcxt_strndup(mcxt_context *context, const char *text, size_t length)
{
    return copy(context, text, strnlen(text, length));
}

char *mcxt_chomp(mcxt_context *context, const char *text)
{
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == '\n')
        length--;
    return copy(context, text, length);
}

char *mcxt_vprintf(mcxt_context *context, const char *format, va_list arguments)
{
    char first[FIRST_TRY];
    int saved = errno; /* for %m */
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(first, sizeof first, format, again);
    va_end(again);
    if (length < 0)
        return fault_fail_request(context, EINVAL, 0, 0);
    if ((size_t)length < sizeof first)
        return copy(context, first, (size_t)length);

    char *chunk = mcxt_alloc(context, (size_t)length + 1);
    if (chunk) {
        errno = saved;
        vsnprintf(chunk, (size_t)length + 1, format, arguments);
    }
    return chunk;
}

char *mcxt_printf(mcxt_context *context, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *chunk = mcxt_vprintf(context, format, arguments);
    va_end(arguments);
    return chunk;
}
