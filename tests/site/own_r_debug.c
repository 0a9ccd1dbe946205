/* A program that defines the loader's _r_debug itself, which glibc tolerates. */
#include <link.h>

#include "../dropin/cases.h"
#include "chunk.h"

VISIBLE struct r_debug _r_debug; /* NOLINT(*-reserved-identifier,cert-dcl*) */

CASE(allocation_works, ALWAYS)
{
    churn(1, 1000);
}

CASE(sites_are_found_in_libraries, AUTO, "MCXT_RULES=generation fn=strdup")
{
    char *copy = strdup("text");
    require(word_method(chunk_word(copy)) == METHOD_GENERATION);
    free(copy);
}
