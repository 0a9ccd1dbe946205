/* The input is a symbol. */
#include "fuzz.h"
#include "site/demangle.h"

#include <stdlib.h>
#include <string.h>

/* The name needs exactly its length and a terminator. */
static void check_style(const char *symbol, enum name_style style)
{
    char plain[256];
    if (!demangle(symbol, style, plain, sizeof plain))
        return;
    size_t length = strlen(plain);
    char *exact = malloc(length + 1);
    assert(exact != NULL && length != 0 && !demangle(symbol, style, exact, length));
    assert(demangle(symbol, style, exact, length + 1) && strcmp(exact, plain) == 0);
    free(exact);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *symbol = strndup((const char *)data, size);
    assert(symbol != NULL);
    check_style(symbol, NAME_SHORT);
    check_style(symbol, NAME_FULL);
    free(symbol);
    return 0;
}
