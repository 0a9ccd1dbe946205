#include "util.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *checked(void *memory)
{
    if (memory == NULL) {
        fputs("order-service: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size));
}

void *xcalloc(size_t size)
{
    return checked(calloc(1, size));
}

char *xstrndup(const char *text, size_t length)
{
    char *copy = xmalloc(length + 1);
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *xstrdup(const char *text)
{
    return xstrndup(text, strlen(text));
}

void buffer_print(struct buffer *buffer, const char *format, ...)
{
    char piece[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(piece, sizeof piece, format, arguments);
    va_end(arguments);

    size_t length = strlen(piece);
    size_t needed = buffer->length + length + 1;
    if (needed > buffer->capacity) {
        buffer->capacity = needed + needed / 2;
        buffer->text = checked(realloc(buffer->text, buffer->capacity));
    }
    memcpy(buffer->text + buffer->length, piece, length + 1);
    buffer->length += length;
}

/* FNV-1a */
uint64_t hash_text(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text != '\0'; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}
