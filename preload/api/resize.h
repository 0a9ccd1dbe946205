/* The way of a realloc. */
#ifndef MCXT_RESIZE_H
#define MCXT_RESIZE_H

#include "compiler.h"

/* `pointer` is not NULL.  The frame comes apart so that the call can be a jump. */
void *resize(void *pointer, size_t size, uintptr_t pc, uintptr_t sp, uintptr_t fp);

#endif
