/*
 * C++ symbols, and Rust's legacy ones, which borrow their form.
 *
 * A function's own name comes first in its symbol, before anything that a back-reference
 * could point to.  So, unlike a full demangler, this needs no table of substitutions.
 */
#include "site/demangle.h"

#include "site/mangled.h"
#include "site/rust_v0.h"

#define RUST_HASH_PREFIX "17h"
#define RUST_HASH_DIGITS 16

struct demangler {
    struct mangled in;
    struct plain_name out;
    struct bytes class_name; /* the last identifier, which a constructor repeats */
};

static void put_name(struct demangler *state);

static void put_bytes(struct demangler *state, struct bytes text)
{
    if (!plain_name_append(&state->out, text))
        mangled_fail(&state->in);
}

static void put(struct demangler *state, const char *text)
{
    put_bytes(state, bytes_of(text, strlen(text)));
}

static bool take_prefix(struct bytes *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return length <= text->left && memcmp(text->next, prefix, length) == 0 &&
           !bytes_take(text, length).failed;
}

static void put_identifier(struct demangler *state)
{
    struct bytes identifier = mangled_identifier(&state->in);

    state->class_name = identifier;
    if (take_prefix(&identifier, "_GLOBAL__N"))
        put(state, "(anonymous namespace)");
    else
        put_bytes(state, identifier);
}

static bool put_abbreviation(struct demangler *state)
{
    static const struct {
        char code[3];
        char name[sizeof "basic_iostream"];
    } classes[] = {{"Sa", "allocator"},     {"Sb", "basic_string"},  {"Ss", "basic_string"},
                   {"Si", "basic_istream"}, {"So", "basic_ostream"}, {"Sd", "basic_iostream"}};

    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (mangled_accept(&state->in, classes[i].code)) {
            state->class_name = bytes_of(classes[i].name, strlen(classes[i].name));
            put(state, "std::");
            put(state, classes[i].name);
            return true;
        }
    }
    return false;
}

/* The first of its kind has no number, and the second has 0. */
static void put_unnamed(struct demangler *state, const char *opening)
{
    size_t ordinal = mangled_at_digit(&state->in) ? mangled_number(&state->in) + 2 : 1;
    mangled_expect(&state->in, "_");

    const char *start = state->out.end;
    put(state, opening);
    if (!plain_name_append_number(&state->out, ordinal, 10))
        mangled_fail(&state->in);
    put(state, "}");
    state->class_name = bytes_of(start, (size_t)(state->out.end - start));
}

/* A conversion's type is a parameter of sorts, and may refer back, so only bool is spelled. */
static void put_operator(struct demangler *state)
{
    struct mangled *in = &state->in;

    put(state, "operator");
    if (mangled_accept(in, "cv")) {
        put(state, *in->next == 'b' ? " bool" : " {type}");
        mangled_skip_type(in);
    } else if (mangled_accept(in, "li")) {
        put(state, "\"\" ");
        put_identifier(state);
    } else {
        const struct mangled_operator *found = mangled_accept_operator(in);
        if (found != NULL)
            put(state, found->spelling);
        else
            mangled_fail(in);
    }
}

static void put_constructor_or_destructor(struct demangler *state)
{
    struct mangled *in = &state->in;

    if (*in->next++ == 'D')
        put(state, "~");
    bool inherited = mangled_accept(in, "I");
    if (!mangled_accept_any(in, "012345"))
        mangled_fail(in);
    if (inherited)
        mangled_skip_type(in);
    put_bytes(state, state->class_name);
}

static void put_component(struct demangler *state)
{
    struct mangled *in = &state->in;

    if (mangled_accept(in, "St"))
        put(state, "std::");
    mangled_accept(in, "L"); /* internal linkage */

    if (mangled_at_digit(in)) {
        put_identifier(state);
    } else if (*in->next == 'C' || *in->next == 'D') {
        put_constructor_or_destructor(state);
    } else if (mangled_accept(in, "Ut")) {
        put_unnamed(state, "{unnamed type#");
    } else if (mangled_accept(in, "Ul")) {
        mangled_skip_types(in);
        put_unnamed(state, "{lambda#");
    } else if (!put_abbreviation(state)) {
        put_operator(state);
    }
    mangled_skip_decorations(in);
}

static void put_nested_name(struct demangler *state)
{
    struct mangled *in = &state->in;

    while (mangled_accept_any(in, "rVKROH")) {
        /* The qualifiers of a method. */
    }
    put_component(state);
    while (mangled_list_continues(in)) {
        mangled_accept(in, "M"); /* a lambda in a member's initialiser */
        put(state, "::");
        put_component(state);
    }
}

/* Something declared inside a function. */
static void put_local_name(struct demangler *state)
{
    struct mangled *in = &state->in;

    if (!mangled_descend(in))
        return;
    put_name(state);
    mangled_skip_types(in);
    put(state, "::");
    if (mangled_accept(in, "d")) {
        put_unnamed(state, "{default arg#");
        put(state, "::");
    }
    put_name(state);
    mangled_ascend(in);
}

static void put_name(struct demangler *state)
{
    if (mangled_accept(&state->in, "N"))
        put_nested_name(state);
    else if (mangled_accept(&state->in, "Z"))
        put_local_name(state);
    else
        put_component(state);
}

/* A thunk or a transactional clone goes by the name of the function that it stands for. */
static void skip_stand_in(struct mangled *in)
{
    if (mangled_accept(in, "GTt") || !mangled_accept(in, "T"))
        return;

    for (int offsets = mangled_accept(in, "c") ? 2 : 1; offsets > 0; offsets--) {
        int numbers = *in->next == 'v' ? 2 : 1;
        if (!mangled_accept_any(in, "hv"))
            mangled_fail(in);
        for (; numbers > 0; numbers--) {
            mangled_accept(in, "n");
            mangled_number(in);
            mangled_expect(in, "_");
        }
    }
}

static bool at_rust_hash(struct mangled in)
{
    return mangled_accept(&in, RUST_HASH_PREFIX) &&
           strspn(in.next, "0123456789abcdef") == RUST_HASH_DIGITS &&
           in.next[RUST_HASH_DIGITS] == 'E';
}

static bool is_rust(struct mangled in)
{
    mangled_expect(&in, "N");
    do
        mangled_identifier(&in);
    while (mangled_at_digit(&in) && !at_rust_hash(in));
    return at_rust_hash(in);
}

static void put_rust_identifier(struct demangler *state, struct bytes text, enum name_style style)
{
    static const struct {
        char escape[sizeof "$u20$"];
        char meaning[sizeof "::"];
    } escapes[] = {
        {"..", "::"},   {"$LT$", "<"},   {"$GT$", ">"},  {"$LP$", "("},  {"$RP$", ")"},
        {"$RF$", "&"},  {"$BP$", "*"},   {"$SP$", "@"},  {"$C$", ","},   {"$u20$", " "},
        {"$u21$", "!"}, {"$u22$", "\""}, {"$u27$", "'"}, {"$u2b$", "+"}, {"$u3b$", ";"},
        {"$u3d$", "="}, {"$u5b$", "["},  {"$u5d$", "]"}, {"$u7b$", "{"}, {"$u7d$", "}"},
    };

    /* An underscore keeps an identifier from starting with an escape. */
    if (text.left >= 2 && memcmp(text.next, "_$", 2) == 0)
        bytes_take(&text, 1);

    while (text.left != 0) {
        size_t i = text.next[0] == '$' || text.next[0] == '.' ? 0 : COUNT_OF(escapes);
        while (i < COUNT_OF(escapes) && !take_prefix(&text, escapes[i].escape))
            i++;
        if (i < COUNT_OF(escapes))
            put(state, escapes[i].meaning);
        else if (style == NAME_FULL && text.next[0] == '$')
            put_bytes(state, bytes_take(&text, text.left)); /* as c++filt does, outside ASCII */
        else
            put_bytes(state, bytes_take(&text, 1));
    }
}

static void put_rust_name(struct demangler *state, enum name_style style)
{
    mangled_expect(&state->in, "N");
    for (const char *separator = ""; !state->in.failed && !at_rust_hash(state->in);
         separator = "::") {
        put(state, separator);
        put_rust_identifier(state, mangled_identifier(&state->in), style);
    }
}

static void put_symbol(struct demangler *state, enum name_style style)
{
    struct mangled *in = &state->in;

    if (mangled_accept(in, "_R")) {
        if (!rust_v0_demangle(in->next, style, &state->out))
            mangled_fail(in);
        return;
    }
    mangled_expect(in, "_Z");
    if (is_rust(*in)) {
        put_rust_name(state, style);
    } else if (style == NAME_SHORT) {
        skip_stand_in(in);
        put_name(state);
    }
}

bool demangle(const char *symbol, enum name_style style, char *plain, size_t size)
{
    struct demangler state = {
        .in.next = symbol, .out = {plain, size}, .class_name = bytes_of("", 0)};

    put_symbol(&state, style);
    if (state.in.failed || state.out.end == plain)
        return false;
    *state.out.end = '\0';
    return true;
}
