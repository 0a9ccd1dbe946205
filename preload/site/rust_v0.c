/*
 * The grammar is in the rustc book, under "v0 Symbol Format".  A symbol is a path, whose generic
 * arguments are types, constants and lifetimes.  Any path, type or constant may be a
 * back-reference: the offset of an earlier one, which is then read again.
 *
 * Nothing carries a length, so a part that is not printed is read by the same functions, with
 * the output switched off.  Back-references in such a part need not be followed.
 */
#include "site/rust_v0.h"

#include "site/mangled.h"
#include "site/punycode.h"

/*
 * Back-references to back-references can take time exponential in a symbol's length, so we give
 * up after reading this many bytes again.
 */
#define MAX_BYTES_READ_AGAIN (64 * KIB)

struct reader {
    struct mangled in;
    const char *start; /* what back-references count from */
    struct plain_name *out;
    enum name_style style;
    unsigned hidden; /* the output is off unless this is 0 */
    size_t bytes_read_again;
    uint64_t bound_lifetimes; /* by the for<> binders around this point */
};

enum path_role {
    PATH_OF_VALUE, /* generic arguments are written ::<T> */
    PATH_OF_TYPE,
    PATH_OF_DYN_TRAIT /* the last list of arguments is left open for associated types */
};

static bool put_path(struct reader *reader, enum path_role role);
static void put_type(struct reader *reader);

static bool take(struct reader *reader, const char *text)
{
    return mangled_accept(&reader->in, text);
}

static void require(struct reader *reader, bool condition)
{
    if (!condition)
        mangled_fail(&reader->in);
}

static void put_bytes(struct reader *reader, struct bytes text)
{
    require(reader, reader->hidden || plain_name_append(reader->out, text));
}

/* Not inlined, like the other functions with locals, to keep the recursion's frames small. */
static MCXT_SLOW void put(struct reader *reader, const char *text)
{
    put_bytes(reader, bytes_of(text, strlen(text)));
}

static MCXT_SLOW void put_number(struct reader *reader, uint64_t number, unsigned base)
{
    require(reader, reader->hidden || plain_name_append_number(reader->out, number, base));
}

/* Reads up to the underscore that ends the digits.  Wraps on overflow. */
static uint64_t read_digits(struct reader *reader, unsigned base)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    uint64_t number = 0;
    for (const char *digit; (digit = memchr(digits, *reader->in.next, base)) != NULL;
         reader->in.next++)
        number = number * base + (uint64_t)(digit - digits);
    mangled_expect(&reader->in, "_");
    return number;
}

/* A lone underscore is 0, so digits stand for one more than their value. */
static uint64_t read_base62(struct reader *reader)
{
    return take(reader, "_") ? 0 : read_digits(reader, 62) + 1;
}

/* Zero if the tag is absent. */
static uint64_t read_tagged_number(struct reader *reader, const char *tag)
{
    return take(reader, tag) ? read_base62(reader) + 1 : 0;
}

static struct bytes read_name(struct reader *reader)
{
    require(reader, mangled_at_digit(&reader->in));
    size_t length = take(reader, "0") ? 0 : mangled_number(&reader->in);
    take(reader, "_"); /* keeps the length apart from a name that starts with a digit */
    return mangled_take(&reader->in, length);
}

/* Puts nothing, not even `prefix`, if the identifier is empty. */
static MCXT_SLOW void put_identifier(struct reader *reader, const char *prefix)
{
    bool is_punycode = take(reader, "u");
    struct bytes name = read_name(reader);
    if (name.left == 0 || reader->hidden)
        return;
    put(reader, prefix);
    if (is_punycode)
        require(reader, punycode_decode(name, reader->out));
    else
        put_bytes(reader, name);
}

/* Follows a B.  `put_target` reads what it refers to, and its result is passed on. */
static bool put_back_reference(struct reader *reader, enum path_role role,
                               bool (*put_target)(struct reader *, enum path_role))
{
    size_t own_offset = (size_t)(reader->in.next - 1 - reader->start);
    uint64_t offset = read_base62(reader);
    require(reader, offset < own_offset);
    if (reader->hidden || !mangled_descend(&reader->in))
        return false;

    const char *resume = reader->in.next;
    reader->in.next = reader->start + offset;
    bool result = put_target(reader, role);
    if (!reader->in.failed) {
        reader->bytes_read_again += (size_t)(reader->in.next - reader->start) - offset;
        reader->in.next = resume;
    }
    require(reader, reader->bytes_read_again <= MAX_BYTES_READ_AGAIN);
    mangled_ascend(&reader->in);
    return result;
}

/* Through the E that ends the list.  Returns the number of items. */
static size_t put_list(struct reader *reader, void (*put_item)(struct reader *),
                       const char *separator)
{
    size_t count = 0;
    for (; mangled_list_continues(&reader->in); count++) {
        put(reader, count != 0 ? separator : "");
        put_item(reader);
    }
    return count;
}

/* Index 0 is an erased lifetime, and 1 the one that was bound last. */
static MCXT_SLOW void put_lifetime(struct reader *reader, uint64_t index)
{
    uint64_t ordinal = reader->bound_lifetimes - index;
    put(reader, "'");
    if (index != 0 && ordinal < 26) {
        put_bytes(reader, bytes_of(&(char){(char)('a' + ordinal)}, 1));
        return;
    }
    put(reader, "_");
    if (index != 0)
        put_number(reader, ordinal, 10);
}

/* The caller restores `bound_lifetimes` where their scope ends. */
static MCXT_SLOW void put_binder(struct reader *reader)
{
    uint64_t count = read_tagged_number(reader, "G");
    if (count == 0 || reader->hidden)
        return;
    for (uint64_t i = 0; i < count && !reader->in.failed; i++) {
        put(reader, i == 0 ? "for<" : ", ");
        reader->bound_lifetimes++;
        put_lifetime(reader, 1);
    }
    put(reader, "> ");
}

static void put_character(struct reader *reader, uint64_t code_point)
{
    put(reader, "'");
    if (code_point == '\t' || code_point == '\n' || code_point == '\r') {
        put(reader, code_point == '\t' ? "\\t" : code_point == '\n' ? "\\n" : "\\r");
    } else if (code_point > ' ' && code_point < '~') {
        put_bytes(reader, bytes_of(&(char){(char)code_point}, 1));
    } else {
        put(reader, "\\u{");
        put_number(reader, code_point, 16);
        put(reader, "}");
    }
    put(reader, "'");
}

static void put_integer(struct reader *reader)
{
    put(reader, take(reader, "n") ? "-" : "");
    const char *digits = reader->in.next;
    uint64_t value = read_digits(reader, 16);
    size_t count = reader->in.failed ? 0 : (size_t)(reader->in.next - 1 - digits);
    if (count <= 2 * sizeof value) {
        put_number(reader, value, 10);
    } else {
        put(reader, "0x");
        put_bytes(reader, bytes_of(digits, count));
    }
}

/* Only the types that stable Rust allows for a constant parameter. */
static MCXT_SLOW bool put_constant(struct reader *reader, enum path_role role)
{
    if (take(reader, "B"))
        put_back_reference(reader, role, put_constant);
    else if (take(reader, "p"))
        put(reader, "_");
    else if (take(reader, "b"))
        put(reader, read_digits(reader, 16) ? "true" : "false");
    else if (take(reader, "c"))
        put_character(reader, read_digits(reader, 16));
    else if (mangled_accept_any(&reader->in, "ahijlmnostxy"))
        put_integer(reader);
    else
        mangled_fail(&reader->in);
    return false;
}

static void put_generic_argument(struct reader *reader)
{
    if (take(reader, "L"))
        put_lifetime(reader, read_base62(reader));
    else if (take(reader, "K"))
        put_constant(reader, PATH_OF_VALUE);
    else
        put_type(reader);
}

static MCXT_SLOW bool put_basic_type(struct reader *reader)
{
    static const char names['z' - 'a' + 1][sizeof "usize"] = {
        "i8",    "bool", "char", "f64", "str",  "f32",  "",    "u8", "isize",
        "usize", "",     "i32",  "u32", "i128", "u128", "_",   "",   "",
        "i16",   "u16",  "()",   "...", "",     "i64",  "u64", "!"};
    char tag = *reader->in.next;
    if (tag < 'a' || tag > 'z' || names[tag - 'a'][0] == '\0')
        return false;
    reader->in.next++;
    put(reader, names[tag - 'a']);
    return true;
}

/* Passes one & or *.  False if there is none. */
static MCXT_SLOW bool put_pointer(struct reader *reader)
{
    char tag = *reader->in.next;
    if (mangled_accept_any(&reader->in, "PO")) {
        put(reader, tag == 'P' ? "*const " : "*mut ");
        return true;
    }
    if (!mangled_accept_any(&reader->in, "RQ"))
        return false;
    put(reader, "&");
    uint64_t lifetime = take(reader, "L") ? read_base62(reader) : 0;
    if (lifetime != 0) {
        put_lifetime(reader, lifetime);
        put(reader, " ");
    }
    put(reader, tag == 'Q' ? "mut " : "");
    return true;
}

/* The symbol has an underscore for each hyphen. */
static MCXT_SLOW void put_abi(struct reader *reader)
{
    struct bytes name = take(reader, "C") ? bytes_of("C", 1) : read_name(reader);
    put(reader, "extern \"");
    for (size_t i = 0; i < name.left; i++)
        put_bytes(reader, name.next[i] == '_' ? bytes_of("-", 1) : bytes_of(name.next + i, 1));
    put(reader, "\" ");
}

static MCXT_SLOW void put_function_type(struct reader *reader)
{
    uint64_t outer_lifetimes = reader->bound_lifetimes;
    put_binder(reader);
    put(reader, take(reader, "U") ? "unsafe " : "");
    if (take(reader, "K"))
        put_abi(reader);
    put(reader, "fn(");
    put_list(reader, put_type, ", ");
    put(reader, ")");
    if (!take(reader, "u")) {
        put(reader, " -> ");
        put_type(reader);
    }
    reader->bound_lifetimes = outer_lifetimes;
}

/* Associated types are written among the trait's generic arguments: Fn<(u8,), Output = u8>. */
static void put_dyn_trait(struct reader *reader)
{
    bool is_open = put_path(reader, PATH_OF_DYN_TRAIT);
    reader->hidden += reader->style == NAME_SHORT;
    for (; take(reader, "p"); is_open = true) {
        put_identifier(reader, is_open ? ", " : "<");
        put(reader, " = ");
        put_generic_argument(reader);
    }
    put(reader, is_open ? ">" : "");
    reader->hidden -= reader->style == NAME_SHORT;
}

static MCXT_SLOW void put_dyn_type(struct reader *reader)
{
    uint64_t outer_lifetimes = reader->bound_lifetimes;
    put(reader, "dyn ");
    put_binder(reader);
    put_list(reader, put_dyn_trait, " + ");
    reader->bound_lifetimes = outer_lifetimes;

    mangled_expect(&reader->in, "L");
    uint64_t lifetime = read_base62(reader);
    if (lifetime != 0) {
        put(reader, " + ");
        put_lifetime(reader, lifetime);
    }
}

/* Follows an A, an S, a T, an F or a D. */
static void put_compound_type(struct reader *reader, char tag)
{
    if (!mangled_descend(&reader->in))
        return;
    if (tag == 'F') {
        put_function_type(reader);
    } else if (tag == 'D') {
        put_dyn_type(reader);
    } else if (tag == 'T') {
        put(reader, "(");
        put(reader, put_list(reader, put_type, ", ") == 1 ? ",)" : ")");
    } else {
        put(reader, "[");
        put_type(reader);
        if (tag == 'A') {
            put(reader, "; ");
            put_constant(reader, PATH_OF_VALUE);
        }
        put(reader, "]");
    }
    mangled_ascend(&reader->in);
}

static bool put_referred_type(struct reader *reader, enum path_role role)
{
    (void)role;
    put_type(reader);
    return false;
}

static void put_type(struct reader *reader)
{
    while (put_pointer(reader)) {
    }
    if (take(reader, "B"))
        put_back_reference(reader, PATH_OF_TYPE, put_referred_type);
    else if (mangled_accept_any(&reader->in, "ASTFD"))
        put_compound_type(reader, reader->in.next[-1]);
    else if (!put_basic_type(reader))
        put_path(reader, PATH_OF_TYPE);
}

/* Follows an M, for <Type>; or an X or a Y, for <Type as Trait>. */
static MCXT_SLOW void put_impl(struct reader *reader, char tag)
{
    if (tag != 'Y') {
        /* The module that the impl is in. */
        read_tagged_number(reader, "s");
        reader->hidden++;
        put_path(reader, PATH_OF_VALUE);
        reader->hidden--;
    }
    /* The short name of a method is Type::method, as in the source and in legacy symbols. */
    bool has_brackets = tag != 'M' || reader->style == NAME_FULL;
    put(reader, has_brackets ? "<" : "");
    put_type(reader);
    if (tag != 'M') {
        put(reader, " as ");
        put_path(reader, PATH_OF_TYPE);
    }
    put(reader, has_brackets ? ">" : "");
}

/* A namespace in upper case holds what the compiler made, such as {closure#0}. */
static MCXT_SLOW void put_segment(struct reader *reader, char namespace)
{
    uint64_t disambiguator = read_tagged_number(reader, "s");
    if (namespace >= 'a' && namespace <= 'z') {
        put_identifier(reader, "::");
        return;
    }
    put(reader, "::{");
    if (namespace == 'C' || namespace == 'S')
        put(reader, namespace == 'C' ? "closure" : "shim");
    else
        put_bytes(reader, bytes_of(&namespace, 1));
    put_identifier(reader, ":");
    put(reader, "#");
    put_number(reader, disambiguator, 10);
    put(reader, "}");
}

static void put_generic_arguments(struct reader *reader, enum path_role role, bool stays_open)
{
    reader->hidden += reader->style == NAME_SHORT;
    put(reader, role == PATH_OF_VALUE ? "::<" : "<");
    put_list(reader, put_generic_argument, ", ");
    put(reader, stays_open ? "" : ">");
    reader->hidden -= reader->style == NAME_SHORT;
}

/*
 * a::b<T>::c is written as a tag for each step, last step first (N and a namespace for a segment,
 * I for arguments), then the root, then what each step adds.  So walking the tags backwards
 * takes the place of recursion.  No namespace is called I, which makes that walk unambiguous.
 */
static MCXT_SLOW void skip_step_tags(struct reader *reader)
{
    while (mangled_accept_any(&reader->in, "IN")) {
        if (reader->in.next[-1] == 'N') {
            require(reader, *reader->in.next != 'I');
            mangled_take(&reader->in, 1);
        }
    }
}

/* Returns whether it has left a list of generic arguments open. */
static bool put_path(struct reader *reader, enum path_role role)
{
    if (!mangled_descend(&reader->in))
        return false;
    const char *tags = reader->in.next;
    skip_step_tags(reader);
    const char *step = reader->in.failed ? tags : reader->in.next;
    bool is_open = false;

    if (take(reader, "C")) {
        read_tagged_number(reader, "s");
        put_identifier(reader, "");
    } else if (take(reader, "B")) {
        bool is_prefix = role == PATH_OF_DYN_TRAIT && step != tags;
        is_open = put_back_reference(reader, is_prefix ? PATH_OF_TYPE : role, put_path);
    } else if (mangled_accept_any(&reader->in, "MXY")) {
        put_impl(reader, reader->in.next[-1]);
    } else {
        mangled_fail(&reader->in);
    }

    while (step != tags && !reader->in.failed) {
        if (*--step == 'I') {
            is_open = role == PATH_OF_DYN_TRAIT && step == tags;
            put_generic_arguments(reader, role, is_open);
        } else {
            put_segment(reader, *step--);
        }
    }
    mangled_ascend(&reader->in);
    return is_open;
}

/* What follows the path is the crate that instantiated it, and any suffix of LLVM's. */
bool rust_v0_demangle(const char *path, enum name_style style, struct plain_name *name)
{
    struct reader reader = {.in.next = path, .start = path, .out = name, .style = style};
    put_path(&reader, PATH_OF_VALUE);
    return !reader.in.failed;
}
