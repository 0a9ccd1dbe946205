/*
 * Template arguments carry no length, so the only way past them is through the grammar of
 * types and expressions.  This accepts more than the grammar does: it need only find
 * where a valid name ends.
 */
#include "site/mangled.h"

/* A level takes up to about 180 bytes of stack. */
#define MAX_DEPTH 32

/* An operand count of zero marks those with a syntax of their own in expressions. */
static const struct mangled_operator operators[] = {
    {"nw", 0, " new"},      {"na", 0, " new[]"}, {"dl", 1, " delete"}, {"da", 1, " delete[]"},
    {"aw", 1, " co_await"}, {"ps", 1, "+"},      {"ng", 1, "-"},       {"ad", 1, "&"},
    {"de", 1, "*"},         {"co", 1, "~"},      {"pl", 2, "+"},       {"mi", 2, "-"},
    {"ml", 2, "*"},         {"dv", 2, "/"},      {"rm", 2, "%"},       {"an", 2, "&"},
    {"or", 2, "|"},         {"eo", 2, "^"},      {"aS", 2, "="},       {"pL", 2, "+="},
    {"mI", 2, "-="},        {"mL", 2, "*="},     {"dV", 2, "/="},      {"rM", 2, "%="},
    {"aN", 2, "&="},        {"oR", 2, "|="},     {"eO", 2, "^="},      {"ls", 2, "<<"},
    {"rs", 2, ">>"},        {"lS", 2, "<<="},    {"rS", 2, ">>="},     {"eq", 2, "=="},
    {"ne", 2, "!="},        {"lt", 2, "<"},      {"gt", 2, ">"},       {"le", 2, "<="},
    {"ge", 2, ">="},        {"ss", 2, "<=>"},    {"nt", 1, "!"},       {"aa", 2, "&&"},
    {"oo", 2, "||"},        {"pp", 1, "++"},     {"mm", 1, "--"},      {"cm", 2, ","},
    {"pm", 2, "->*"},       {"pt", 2, "->"},     {"cl", 0, "()"},      {"ix", 2, "[]"},
    {"qu", 3, "?"},         {"dt", 2, "."},      {"ds", 2, ".*"},
};

static void skip_expression(struct mangled *in);
static void skip_name(struct mangled *in);

bool mangled_accept(struct mangled *in, const char *text)
{
    size_t length = 0;
    for (; text[length] != '\0'; length++) {
        if (in->next[length] != text[length])
            return false;
    }
    in->next += length;
    return true;
}

bool mangled_accept_any(struct mangled *in, const char *letters)
{
    bool found = *in->next != '\0' && strchr(letters, *in->next) != NULL;
    in->next += found;
    return found;
}

/* `codes` holds codes of two letters, with a space after each but the last. */
static bool accept_code(struct mangled *in, const char *codes)
{
    for (;; codes += 3) {
        if (in->next[0] == codes[0] && in->next[1] == codes[1]) {
            in->next += 2;
            return true;
        }
        if (codes[2] == '\0')
            return false;
    }
}

const struct mangled_operator *mangled_accept_operator(struct mangled *in)
{
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (mangled_accept(in, operators[i].code))
            return &operators[i];
    }
    return NULL;
}

void mangled_expect(struct mangled *in, const char *text)
{
    if (!mangled_accept(in, text))
        mangled_fail(in);
}

bool mangled_list_continues(struct mangled *in)
{
    if (*in->next == '\0')
        mangled_fail(in);
    return !in->failed && !mangled_accept(in, "E");
}

bool mangled_descend(struct mangled *in)
{
    if (in->depth == MAX_DEPTH)
        mangled_fail(in);
    in->depth += !in->failed;
    return !in->failed;
}

void mangled_ascend(struct mangled *in)
{
    in->depth--;
}

size_t mangled_number(struct mangled *in)
{
    size_t number = 0;
    while (mangled_at_digit(in))
        number = number * 10 + (size_t)(*in->next++ - '0');
    return number;
}

struct bytes mangled_take(struct mangled *in, size_t length)
{
    if (length > INT32_MAX || strnlen(in->next, length) != length) {
        mangled_fail(in);
        return bytes_of("", 0);
    }
    in->next += length;
    return bytes_of(in->next - length, length);
}

struct bytes mangled_identifier(struct mangled *in)
{
    size_t length = mangled_number(in);
    if (length == 0)
        mangled_fail(in);
    return mangled_take(in, length);
}

static void skip_through(struct mangled *in, char last)
{
    const char *found = strchr(in->next, last);
    if (found != NULL)
        in->next = found + 1;
    else
        mangled_fail(in);
}

static void skip_expressions(struct mangled *in)
{
    while (mangled_list_continues(in))
        skip_expression(in);
}

void mangled_skip_types(struct mangled *in)
{
    /* A function type may end with the reference qualifier of a method. */
    while (!accept_code(in, "RE OE") && mangled_list_continues(in))
        mangled_skip_type(in);
}

/* What follows an L: a value, or the whole name of an object or function. */
static void skip_literal(struct mangled *in)
{
    if (mangled_accept(in, "_Z") || mangled_accept(in, "Z")) {
        skip_name(in);
        mangled_skip_types(in);
    } else {
        mangled_skip_type(in);
        skip_through(in, 'E');
    }
}

static void skip_template_arguments(struct mangled *in)
{
    if (!mangled_descend(in))
        return;
    while (mangled_list_continues(in)) {
        if (mangled_accept_any(in, "XQ")) {
            bool is_constraint = in->next[-1] == 'Q';
            skip_expression(in);
            if (!is_constraint)
                mangled_expect(in, "E");
        } else if (mangled_accept_any(in, "JI")) {
            skip_template_arguments(in);
        } else if (mangled_accept(in, "L")) {
            skip_literal(in);
        } else {
            mangled_skip_type(in);
        }
    }
    mangled_ascend(in);
}

void mangled_skip_decorations(struct mangled *in)
{
    while (mangled_accept(in, "B"))
        mangled_identifier(in);
    if (mangled_accept(in, "I"))
        skip_template_arguments(in);
}

/* One of the parts that :: would separate. */
static void skip_component(struct mangled *in)
{
    mangled_accept(in, "St");
    mangled_accept(in, "L");

    if (mangled_at_digit(in) || mangled_accept(in, "li")) {
        mangled_identifier(in);
    } else if (accept_code(in, "Sa Sb Ss Si So Sd C1 C2 C3 C4 C5 D0 D1 D2 D4 D5")) {
        /* An abbreviation, a constructor or a destructor: the code is all there is. */
    } else if (mangled_accept_any(in, "ST") || mangled_accept(in, "Ut")) {
        skip_through(in, '_');
    } else if (mangled_accept(in, "Ul")) {
        mangled_skip_types(in);
        skip_through(in, '_');
    } else if (accept_code(in, "Dt DT")) {
        skip_expressions(in);
    } else if (mangled_accept(in, "cv") || mangled_accept(in, "CI1") || mangled_accept(in, "CI2")) {
        mangled_skip_type(in);
    } else if (mangled_accept_operator(in) == NULL) {
        mangled_fail(in);
    }
    mangled_skip_decorations(in);
}

/* What tells apart local entities of the same name. */
static void skip_discriminator(struct mangled *in)
{
    if (mangled_accept(in, "__"))
        skip_through(in, '_');
    else if (in->next[0] == '_' && in->next[1] >= '0' && in->next[1] <= '9')
        in->next += 2;
}

static void skip_name(struct mangled *in)
{
    if (mangled_accept(in, "N")) {
        while (mangled_accept_any(in, "rVKROH")) {
        }
        while (mangled_list_continues(in)) {
            skip_component(in);
            mangled_accept(in, "M");
        }
    } else if (!mangled_accept(in, "Z")) {
        skip_component(in);
    } else if (mangled_descend(in)) {
        skip_name(in);
        mangled_skip_types(in);
        if (mangled_accept(in, "d"))
            skip_through(in, '_');
        skip_name(in);
        skip_discriminator(in);
        mangled_ascend(in);
    }
}

/* Passes one qualifier, pointer, array bound or the like.  False if there is none. */
static bool skip_type_prefix(struct mangled *in)
{
    if (mangled_accept_any(in, "rVKPROCG") || accept_code(in, "Dp Do Dx Ts Tu Te Tn Tp Tk"))
        return true;

    if (mangled_accept(in, "A") || mangled_accept(in, "Dv_") || mangled_accept(in, "Dv")) {
        if (!mangled_at_digit(in) && *in->next != '_')
            skip_expression(in);
        skip_through(in, '_');
    } else if (mangled_accept(in, "M")) {
        mangled_skip_type(in);
    } else if (mangled_accept(in, "DO")) {
        skip_expressions(in);
    } else if (mangled_accept(in, "Dw")) {
        mangled_skip_types(in);
    } else if (in->next[0] == 'U' && in->next[1] != 't' && in->next[1] != 'l') {
        in->next++;
        skip_component(in);
    } else {
        return false;
    }
    return true;
}

void mangled_skip_type(struct mangled *in)
{
    if (!mangled_descend(in))
        return;
    while (skip_type_prefix(in)) {
    }

    if (mangled_accept_any(in, "vwbcahstijlmxynofdegz") ||
        accept_code(in, "Dd De Df Dh Di Ds Du Da Dc Dn Ty")) {
        /* Built in. */
    } else if (accept_code(in, "DF DB DU")) {
        mangled_number(in);
        mangled_accept_any(in, "_xb");
    } else if (mangled_accept(in, "F")) {
        mangled_accept(in, "Y");
        mangled_skip_types(in);
    } else {
        mangled_accept(in, "u");
        skip_name(in);
    }
    mangled_ascend(in);
}

/* What follows "sr": a scope, then a name in it. */
static void skip_scoped_name(struct mangled *in)
{
    if (!mangled_at_digit(in)) {
        mangled_skip_type(in);
        skip_expression(in);
        return;
    }

    unsigned count = 0;
    for (; mangled_at_digit(in); count++)
        skip_component(in);

    /* clang ends the scopes with an E.  Older gcc writes one scope and the name, with none. */
    struct mangled ahead = *in;
    if (mangled_accept(&ahead, "E") && (mangled_at_digit(&ahead) || accept_code(&ahead, "on dn")))
        in->next++;
    else if (count > 1)
        return;
    skip_expression(in);
}

/* What follows "nw" or "na": placement arguments, the type, and an initialiser. */
static void skip_new(struct mangled *in)
{
    while (!in->failed && !mangled_accept(in, "_"))
        skip_expression(in);
    mangled_skip_type(in);
    accept_code(in, "pi il");
    skip_expressions(in);
}

static void skip_operation(struct mangled *in)
{
    const struct mangled_operator *found = mangled_accept_operator(in);
    if (found == NULL) {
        mangled_fail(in);
        return;
    }
    mangled_accept(in, "_"); /* marks ++ or -- as a prefix */
    for (unsigned i = 0; i < found->operands; i++)
        skip_expression(in);
}

static void skip_expression(struct mangled *in)
{
    if (!mangled_descend(in))
        return;
    while (accept_code(in, "gs sp sz sZ az te nx tw")) {
    }

    if (mangled_accept(in, "L")) {
        skip_literal(in);
    } else if (mangled_at_digit(in) || *in->next == 'T' || accept_code(in, "on dn")) {
        skip_component(in);
    } else if (accept_code(in, "fp fL")) {
        skip_through(in, '_');
    } else if (mangled_accept(in, "sr")) {
        skip_scoped_name(in);
    } else if (accept_code(in, "cl il")) {
        skip_expressions(in);
    } else if (accept_code(in, "st at ti")) {
        mangled_skip_type(in);
    } else if (mangled_accept(in, "tl")) {
        mangled_skip_type(in);
        skip_expressions(in);
    } else if (accept_code(in, "cv dc sc cc rc")) {
        mangled_skip_type(in);
        (mangled_accept(in, "_") ? skip_expressions : skip_expression)(in);
    } else if (accept_code(in, "fl fr")) {
        mangled_accept_operator(in);
        skip_expression(in);
    } else if (accept_code(in, "nw na")) {
        skip_new(in);
    } else if (mangled_accept(in, "sP")) {
        skip_template_arguments(in);
    } else {
        skip_operation(in);
    }
    mangled_ascend(in);
}
