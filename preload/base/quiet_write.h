/* A write() that the program does not notice. */
#ifndef MCXT_QUIET_WRITE_H
#define MCXT_QUIET_WRITE_H

#include "compiler.h"

/*
 * Writes all the bytes and returns 0, or returns the error number.  A broken pipe or a
 * file size limit raises no signal.  Keeps errno, and is not a cancellation point.
 */
int quiet_write(int descriptor, const char *bytes, size_t length);

#endif
