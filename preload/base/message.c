#include "base/message.h"

#include "base/text.h"

#include <stdlib.h>
#include <unistd.h>

/* A line that fits takes one write, so other processes' output cannot split it. */
#define LINE_BYTES 1024

__attribute__((format(printf, 1, 0))) static void write_line(const char *format, va_list arguments)
{
    char line[LINE_BYTES];
    struct text_writer writer = {.buffer = line,
                                 .capacity = sizeof line,
                                 .descriptor = STDERR_FILENO,
                                 .escape = TEXT_TERMINAL};
    text_print(&writer, "mcxt: ");
    text_vprint(&writer, format, arguments);
    text_print(&writer, "\n");
    text_flush(&writer);
}

void message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
}

void message_fatal(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
    abort();
}
