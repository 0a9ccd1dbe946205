/* Names from the symbols that rustc starts with _R, which it calls the v0 format. */
#ifndef MCXT_RUST_V0_H
#define MCXT_RUST_V0_H

#include "site/demangle.h"
#include "site/plain_name.h"

/* `path` is what follows the _R.  False if it is not understood, or the name does not fit. */
bool rust_v0_demangle(const char *path, enum name_style style, struct plain_name *name);

#endif
