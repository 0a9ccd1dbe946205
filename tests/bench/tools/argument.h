/* Reading a tool's command line. */
#ifndef BENCH_ARGUMENT_H
#define BENCH_ARGUMENT_H

#include <err.h>
#include <stdlib.h>

static inline size_t number_between(const char *text, size_t least, size_t most)
{
    char *end;
    size_t number = strtoul(text, &end, 10);
    if (*end || number < least || number > most)
        errx(2, "expected a number from %zu to %zu, got '%s'", least, most, text);
    return number;
}

#endif
