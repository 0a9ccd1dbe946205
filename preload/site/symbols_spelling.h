/* The ways in which a person might write one symbol's name. */
#ifndef MCXT_SYMBOLS_SPELLING_H
#define MCXT_SYMBOLS_SPELLING_H

#include "site/symbols.h"

/* Offers it demangled, without suffixes, then as it is.  The caller serialises all calls. */
bool symbols_visit_spellings(const char *symbol, symbol_visitor *visit, void *argument);

#endif
