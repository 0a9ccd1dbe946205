/* Reading a mangled name, and passing over the parts of a C++ one that are not printed. */
#ifndef MCXT_MANGLED_H
#define MCXT_MANGLED_H

#include "site/bytes.h"

/* After a failure `next` is an empty string, so every loop over it ends. */
struct mangled {
    const char *next;
    unsigned depth;
    bool failed;
};

struct mangled_operator {
    char code[3];
    uint8_t operands;
    char spelling[sizeof " co_await"];
};

static inline void mangled_fail(struct mangled *in)
{
    in->next = "";
    in->failed = true;
}

static inline bool mangled_at_digit(const struct mangled *in)
{
    return *in->next >= '0' && *in->next <= '9';
}

/* These three consume what they find, if they find it. */
bool mangled_accept(struct mangled *in, const char *text);
bool mangled_accept_any(struct mangled *in, const char *letters);
const struct mangled_operator *mangled_accept_operator(struct mangled *in);

void mangled_expect(struct mangled *in, const char *text);

/* False once it has consumed the E that ends a list, or has failed. */
bool mangled_list_continues(struct mangled *in);

/* Brackets each recursion.  Fails, and returns false, where the stack might not last. */
bool mangled_descend(struct mangled *in);
void mangled_ascend(struct mangled *in);

/* Zero if there are no digits. */
size_t mangled_number(struct mangled *in);

/* The next `length` characters.  Fails if there are fewer. */
struct bytes mangled_take(struct mangled *in, size_t length);

/* A length, then that many characters. */
struct bytes mangled_identifier(struct mangled *in);

void mangled_skip_type(struct mangled *in);

/* Through the E that ends them. */
void mangled_skip_types(struct mangled *in);

/* ABI tags and template arguments, if there are any. */
void mangled_skip_decorations(struct mangled *in);

#endif
