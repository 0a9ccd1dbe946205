#include "../suite.h"
#include "site/demangle.h"

#include <limits.h>
#include <pthread.h>

/* NULL stands for a refusal. */
static const struct {
    const char *symbol;
    const char *plain;
} names[] = {
    {"_Z5parsePKc", "parse"},
    {"_ZL6helperv.isra.0", "helper"},
    {"_ZNK5space5Table4findEi", "space::Table::find"},
    {"_ZN5space5TableIiEC2Ev", "space::Table::Table"},
    {"_ZN5space5TableIN5other3KeyEED0Ev", "space::Table::~Table"},
    {"_ZN7DerivedCI24BaseEi", "Derived::Derived"},
    {"_Znwm", "operator new"},
    {"_ZdaPv", "operator delete[]"},
    {"_ZN3BoxlsEi", "Box::operator<<"},
    {"_ZNK3BoxcvbEv", "Box::operator bool"},
    {"_ZNK3BoxcvPKcEv", "Box::operator {type}"},
    {"_Zli3_kmy", "operator\"\" _km"},
    {"_ZSt4moveIRiEvOT_", "std::move"},
    {"_ZNSsC1Ev", "std::basic_string::basic_string"},
    {"_ZNSt6vectorIiSaIiEE17_M_realloc_insertIJRKiEEEvDpOT_", "std::vector::_M_realloc_insert"},
    {"_ZN12_GLOBAL__N_14loadEv", "(anonymous namespace)::load"},
    {"_ZN3Box4nameB5cxx11Ev", "Box::name"},
    {"_ZZN3Box3runEiENKUlvE_clEv", "Box::run::{lambda#1}::operator()"},
    {"_ZZ4mainENKUliE10_clEi", "main::{lambda#12}::operator()"},
    {"_ZZ4mainENUlvE_D2Ev", "main::{lambda#1}::~{lambda#1}"},
    {"_ZThn16_N3Box3runEv", "Box::run"},
    {"_ZTv0_n24_N3BoxD1Ev", "Box::~Box"},
    {"_ZN3BoxILi3EPFviEA4_cM1AKFvvREE3runEv", "Box::run"},
    {"_ZN3BoxIXadL_Z1fvEEXplLi1ELi2EEE3runEv", "Box::run"},
    {"_ZN5alloc7raw_vec11finish_grow17h0123456789abcdefE", "alloc::raw_vec::finish_grow"},
    {"_ZN28_$LT$a..B$u20$as$u20$c$GT$xy3run17h0123456789abcdefE.llvm.7", "<a::B as c>xy::run"},
    {"malloc", NULL},
    {"_Z", NULL},
    {"_Z9short", NULL},
    {"_Z99999999999999999999999x", NULL},
    {"_ZN3Box3run", NULL},
    {"_ZN3BoxIi", NULL},
    {"_ZTV3Box", NULL},
};

START_TEST(gives_plain_names)
{
    char plain[100];
    ck_assert_pstr_eq(demangle(names[_i].symbol, NAME_SHORT, plain, sizeof plain) ? plain : NULL,
                      names[_i].plain);
}
END_TEST

static const struct {
    const char *symbol;
    const char *short_name;
    const char *full_name;
} rust_names[] = {
    {"_RNvNtCs1234_4shop4till4open", "shop::till::open", "shop::till::open"},
    {"_RNvC1a2_1bC5other.llvm.7", "a::1b", "a::1b"},
    {"_RNCNvC1a4mains_0B3_", "a::main::{closure#1}", "a::main::{closure#1}"},
    {"_RNSNvC1a1f6vtable", "a::f::{shim:vtable#0}", "a::f::{shim:vtable#0}"},
    {"_RNvMs_C1aINtB4_3BoxyE3new", "a::Box::new", "<a::Box<u64>>::new"},
    {"_RNvXC1aRShINtB2_4FromcE4from", "<&[u8] as a::From>::from", "<&[u8] as a::From<char>>::from"},
    {"_RNvYTaENtC1a1T1f", "<(i8,) as a::T>::f", "<(i8,) as a::T>::f"},
    {"_RNCINvC1a1fTQePuOzEB9_E0", "a::f::{closure#0}",
     "a::f::<(&mut str, *const (), *mut !), (&mut str, *const (), *mut !)>::{closure#0}"},
    {"_RINvC1a1fAtj10_Kan7_Kb1_Kc78_Kca_Kce9_KpKB9_L_E", "a::f",
     "a::f::<[u16; 16], -7, true, 'x', '\\n', '\\u{e9}', _, 16, '_>"},
    {"_RINvC1a1fKo10000000000000000_E", "a::f", "a::f::<0x10000000000000000>"},
    {"_RINvC1a1fFG0_UK8C_unwindRL1_hQL0_hElFKCEuE", "a::f",
     "a::f::<for<'a, 'b> unsafe extern \"C-unwind\" fn(&'a u8, &'b mut u8) -> i32, "
     "extern \"C\" fn()>"},
    {"_RNvMC1aDINtB2_2FnTEEp6OutputuNtB2_4SendEL_1f", "dyn a::Fn + a::Send::f",
     "<dyn a::Fn<(), Output = ()> + a::Send>::f"},
    {"_RINvC1a1fDNtB2_1Tp4ItemhEL_E", "a::f", "a::f::<dyn a::T<Item = u8>>"},
    {"_RNvC1au9gre_6ka8i", "a::größe", "a::größe"},
    {"_RNvC1au10wgv71a119e", "a::日本語", "a::日本語"},
    {"_RNvC1au7ab_626n", "a::a𐐷b", "a::a𐐷b"},
    {"_ZN1a14b$ue9$$LT$$GT$17h0123456789abcdefE", "a::b$ue9$<>", "a::b$ue9$$LT$$GT$"},
    {"_ZN1a1bEv", "a::b", NULL},
    {"_R", NULL, NULL},
    {"_RN", NULL, NULL},
    {"_R1NvC1a1f", NULL, NULL}, /* a later version of the format */
    {"_RNvC1a9short", NULL, NULL},
    {"_RINvC1a1fh", NULL, NULL},
    {"_RNvB_1f", NULL, NULL},                     /* refers to the path that it is in */
    {"_RNvB9_1f", NULL, NULL},                    /* refers forwards */
    {"_RNvC1au3a_9", NULL, NULL},                 /* Punycode that is cut short */
    {"_RNvC1au7_999999a", NULL, NULL},            /* beyond Unicode */
    {"_RINvC1a1fFGzzzzzzzzzz_EuE", "a::f", NULL}, /* binds 10^17 lifetimes */
};

START_TEST(gives_rust_names_in_both_styles)
{
    char plain[200];
    const char *symbol = rust_names[_i].symbol;
    ck_assert_pstr_eq(demangle(symbol, NAME_SHORT, plain, sizeof plain) ? plain : NULL,
                      rust_names[_i].short_name);
    ck_assert_pstr_eq(demangle(symbol, NAME_FULL, plain, sizeof plain) ? plain : NULL,
                      rust_names[_i].full_name);
}
END_TEST

/* A type with a long path that prints one letter, and then back-references to it. */
static bool can_refer_back(int times)
{
    static char symbol[64 * KIB];
    char plain[4 * KIB];
    char *end = stpcpy(symbol, "_RINvC1a1fCs");
    end = stpcpy((char *)memset(end, '1', KIB) + KIB, "_1b");
    while (times-- > 0)
        end = stpcpy(end, "B7_");
    stpcpy(end, "E");
    return demangle(symbol, NAME_FULL, plain, sizeof plain);
}

START_TEST(bounds_the_work_of_back_references)
{
    ck_assert(can_refer_back(10));
    ck_assert(!can_refer_back(1000));
}
END_TEST

START_TEST(refuses_a_name_that_does_not_fit)
{
    char plain[sizeof "a::b"];
    ck_assert(demangle("_ZN1a1bEv", NAME_SHORT, plain, sizeof plain));
    ck_assert(!demangle("_ZN1a1bEv", NAME_SHORT, plain, sizeof plain - 1));
}
END_TEST

static const char *const nestings[][2] = {
    {"_Z", "Z"},      {"_Z1fI", "Z"},      {"_Z1fI", "J"},        {"_Z1fI", "1aI"},
    {"_Z1fI", "F"},   {"_Z1fI", "M"},      {"_Z1fI", "L_Z1aI"},   {"_Z1fI", "Ul"},
    {"_Z1fIX", "ng"}, {"_Z1fIX", "sr1a"},  {"_R", "Nv"},          {"_R", "M"},
    {"_R", "Y"},      {"_RIC1a", "IC1a"},  {"_RIC1a", "S"},       {"_RIC1a", "T"},
    {"_RIC1a", "F"},  {"_RIC1a", "DIC1a"}, {"_RIC1a", "DC1ap1a"},
};

static void *symbol_if_named(void *symbol)
{
    static char plain[4 * KIB];
    bool is_named = demangle(symbol, NAME_SHORT, plain, sizeof plain) ||
                    demangle(symbol, NAME_FULL, plain, sizeof plain);
    return is_named ? symbol : NULL;
}

/* Deep enough to overflow any stack if each level were followed. */
START_TEST(refuses_endless_nesting)
{
    static char symbol[8 * MIB];
    char *end = stpcpy(symbol, nestings[_i][0]);
    while (end + strlen(nestings[_i][1]) < symbol + sizeof symbol)
        end = stpcpy(end, nestings[_i][1]);

    pthread_attr_t smallest;
    pthread_t thread;
    void *named;
    pthread_attr_init(&smallest);
    ck_assert_int_eq(pthread_attr_setstacksize(&smallest, PTHREAD_STACK_MIN), 0);
    ck_assert_int_eq(pthread_create(&thread, &smallest, symbol_if_named, symbol), 0);
    ck_assert_int_eq(pthread_join(thread, &named), 0);
    ck_assert_ptr_null(named);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("names");
    tcase_add_loop_test(tests, gives_plain_names, 0, COUNT_OF(names));
    tcase_add_loop_test(tests, gives_rust_names_in_both_styles, 0, COUNT_OF(rust_names));
    tcase_add_test(tests, bounds_the_work_of_back_references);
    tcase_add_test(tests, refuses_a_name_that_does_not_fit);
    tcase_add_loop_test(tests, refuses_endless_nesting, 0, COUNT_OF(nestings));
    return run_case("demangle", tests);
}
