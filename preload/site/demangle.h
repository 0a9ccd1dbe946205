/* Plain names from C++ symbols, and from Rust's legacy ones, which borrow their form. */
#ifndef MCXT_DEMANGLE_H
#define MCXT_DEMANGLE_H

#include "compiler.h"

/*
 * Writes a function's `space::name`, without template arguments, parameters, ABI tags or
 * hash.  False if the symbol is not mangled, is not understood, or does not fit.
 */
bool demangle(const char *symbol, char *plain, size_t size);

#endif
