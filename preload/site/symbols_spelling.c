#include "site/symbols_spelling.h"

#include "site/demangle.h"

#include <string.h>

/* Not on the stack, which may be small.  A spelling too long for any rule is left out. */
static char spelling[2048];

/* What gcc and clang append, after a dot, to a function that they split, clone or rename. */
static bool is_compiler_suffix(const char *text)
{
    static const char words[][sizeof "specialized"] = {"cold", "constprop",   "isra",
                                                       "llvm", "localalias",  "lto_priv",
                                                       "part", "specialized", "__uniq"};
    size_t length = strcspn(text, ".");

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strlen(words[i]) == length && memcmp(words[i], text, length) == 0)
            return true;
    }
    return length != 0 && strspn(text, "0123456789") == length;
}

/* Other dots belong to the name, as in Go and Rust.  An @ starts a symbol version. */
static size_t stem_length(const char *symbol)
{
    size_t length = strcspn(symbol, ".@");
    while (symbol[length] == '.' && !is_compiler_suffix(symbol + length + 1))
        length += 1 + strcspn(symbol + length + 1, ".@");
    return length;
}

bool symbols_visit_spellings(const char *symbol, symbol_visitor *visit, void *argument)
{
    for (enum name_style style = NAME_SHORT; style <= NAME_FULL; style++) {
        if (demangle(symbol, style, spelling, sizeof spelling) && visit(spelling, argument))
            return true;
    }

    size_t length = stem_length(symbol);
    if (length != 0 && length < sizeof spelling && symbol[length] != '\0') {
        memcpy(spelling, symbol, length);
        spelling[length] = '\0';
        if (visit(spelling, argument))
            return true;
    }
    return visit(symbol, argument);
}
