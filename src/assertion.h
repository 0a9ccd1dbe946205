/* Assertions, for the project's own mistakes.  A caller's mistakes are checked in every build. */
#ifndef MCXT_ASSERTION_H
#define MCXT_ASSERTION_H

#include "compiler.h"

/* Reports heap corruption or misuse, and aborts.  Whatever links the contexts defines it. */
MCXT_COLD _Noreturn void context_fault(const char *fault, const void *address);

#ifdef MCXT_DEBUG
#define ASSERTIONS_ARE_ON true
#else
#define ASSERTIONS_ARE_ON false
#endif

#define ASSERTION_QUOTE(text) #text
#define ASSERTION_PLACE(line) __FILE__ ":" ASSERTION_QUOTE(line)

/* Without MCXT_DEBUG the condition is type-checked but never evaluated, and leaves no code. */
#define MCXT_ASSERT(condition)                                                                     \
    (ASSERTIONS_ARE_ON && unlikely(!(condition))                                                   \
         ? context_fault(ASSERTION_PLACE(__LINE__) ": assertion failed: " #condition, NULL)        \
         : (void)0)

#endif
