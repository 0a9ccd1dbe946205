/* The allocation wrappers and helpers that most C services grow. */
#ifndef ORDER_SERVICE_UTIL_H
#define ORDER_SERVICE_UTIL_H

#include <stddef.h>
#include <stdint.h>

/* These exit when memory runs out. */
void *xmalloc(size_t size);
void *xcalloc(size_t size);
char *xstrndup(const char *text, size_t length);
char *xstrdup(const char *text);

/* A string that grows.  It starts zeroed, and its owner frees `text`. */
struct buffer {
    char *text;
    size_t length;
    size_t capacity;
};

void buffer_print(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

uint64_t hash_text(const char *text);

#endif
