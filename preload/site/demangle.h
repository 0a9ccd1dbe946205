/* Plain names from the symbols of C++, and of Rust in both its formats. */
#ifndef MCXT_DEMANGLE_H
#define MCXT_DEMANGLE_H

#include "compiler.h"

enum name_style {
    /* `space::name`, without template or generic arguments, parameters, ABI tags or hash. */
    NAME_SHORT,
    /* For Rust only: as `c++filt --no-verbose` prints it, and so `mcxt stats`. */
    NAME_FULL
};

/* Writes a function's name.  False if the symbol has none in that style, or it does not fit. */
bool demangle(const char *symbol, enum name_style style, char *plain, size_t size);

#endif
