/* UTF-16, which is how PowerShell and Notepad may save a rules file. */
#ifndef MCXT_ENCODING_H
#define MCXT_ENCODING_H

#include "base/slice.h"

/* Of either byte order, with or without a byte-order mark. */
bool encoding_is_utf16(struct slice bytes);

size_t encoding_utf8_capacity(struct slice utf16);

/* Half a code unit or half a surrogate pair comes out as NUL, which no text contains. */
struct slice encoding_to_utf8(struct slice utf16, char *buffer);

#endif
