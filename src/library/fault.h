/* Reporting errors.  fault.c also defines context_fault(), which prints a line and aborts. */
#ifndef MCXT_FAULT_H
#define MCXT_FAULT_H

#include "context_plain.h"

/* Prints a line about damage that the program can survive, and returns. */
MCXT_COLD void fault_warn(const mcxt_context *context, const char *fault, const void *address);

/* Sets errno, calls the nearest failure handler if `flags` allow, and returns NULL. */
MCXT_COLD void *fault_fail_request(mcxt_context *context, int error, size_t size, unsigned flags);

/* Copies at most `room` - 1 bytes of a user's text, with '?' for each control character. */
const char *fault_printable(char *copy, size_t room, const char *text);

#endif
