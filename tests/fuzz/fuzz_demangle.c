/* The input is a symbol. */
#include "fuzz.h"
#include "site/demangle.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *symbol = strndup((const char *)data, size);
    char plain[256];

    if (symbol != NULL && demangle(symbol, plain, sizeof plain)) {
        /* The name needs exactly its length and a terminator. */
        size_t length = strlen(plain);
        char *exact = malloc(length + 1);
        assert(exact != NULL && length != 0 && !demangle(symbol, exact, length));
        assert(demangle(symbol, exact, length + 1) && strcmp(exact, plain) == 0);
        free(exact);
    }
    free(symbol);
    return 0;
}
