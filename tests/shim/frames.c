/* Frame walks where a careless one would read what is not there. */
#include <gnu/lib-names.h>
#include <signal.h>
#include <ucontext.h>

#include "../dropin/cases.h"
#include "chunk.h"

#define WALKING (CONTEXTS | CHECKED | RULED)

/* Enough growth for any site to count as busy. */
static void *blocks[20000];

static void *(*allocator)(size_t) = malloc;

static void allocate_a_burst(void)
{
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = memset(allocator(100), (int)i, 100);
}

static void verify_and_free_the_burst(void)
{
    for (size_t i = 0; i < COUNT(blocks); i++)
        require(holds(blocks[i], 100, (int)i));
    free_all(blocks, COUNT(blocks));
}

static ucontext_t scheduler;

static void make_coroutine(ucontext_t *context, void (*body)(void), size_t stack_size)
{
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = guarded_stack(stack_size), .ss_size = stack_size};
    context->uc_link = &scheduler;
    makecontext(context, body, 0);
}

static void run_as_coroutine(void (*body)(void), size_t stack_size)
{
    ucontext_t context;
    make_coroutine(&context, body, stack_size);
    swapcontext(&scheduler, &context);
}

/* There are fewer than four frames on this stack, and the site is known from a deeper one. */
CASE(at_the_top_of_a_coroutine_stack, WALKING)
{
    allocate_a_burst();
    verify_and_free_the_burst();
    run_as_coroutine(allocate_a_burst, 16 * KIB);
    verify_and_free_the_burst();
}

static ucontext_t coroutines[16];
static size_t running;

static void allocate_and_yield(void)
{
    for (size_t id = running;;) {
        void *block = filled(300, (int)id);
        churn(id, 50);
        swapcontext(&coroutines[id], &scheduler);
        require(holds(block, 300, (int)id));
        free(block);
    }
}

static void *resume_all(void *unused)
{
    for (running = 0; running < COUNT(coroutines); running++)
        swapcontext(&scheduler, &coroutines[running]);
    return unused;
}

CASE(coroutines_move_between_threads, ALWAYS)
{
    for (size_t i = 0; i < COUNT(coroutines); i++)
        make_coroutine(&coroutines[i], allocate_and_yield, 16 * KIB);
    for (int round = 0; round < 20; round++)
        join(spawn(resume_all, NULL));
}

static void allocate_in_handler(int number)
{
    (void)number;
    allocate_a_burst();
}

CASE(in_a_signal_handler, WALKING)
{
    stack_t stack = {.ss_sp = guarded_stack(64 * KIB), .ss_size = 64 * KIB};
    require(sigaltstack(&stack, NULL) == 0);
    for (int on_own_stack = 0; on_own_stack < 2; on_own_stack++) {
        struct sigaction action = {.sa_handler = allocate_in_handler,
                                   .sa_flags = on_own_stack ? SA_ONSTACK : 0};
        require(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
        verify_and_free_the_burst();
    }
}

/* Code in no ELF object, with no unwind table, that keeps a plain number in the frame pointer. */
CASE(from_generated_code, ALWAYS)
{
#ifdef __x86_64__
    /* push %rbp; mov $16, %ebp; call *%rsi; pop %rbp; ret */
    static const unsigned char stub[16] = {0x55, 0xbd, 16, 0, 0, 0, 0xff, 0xd6, 0x5d, 0xc3};
    typedef void *stub_function(size_t size, void *(*allocate)(size_t));
    size_t size = COUNT(blocks) * sizeof stub;
    char *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < COUNT(blocks); i++)
        memcpy(code + i * sizeof stub, stub, sizeof stub);
    if (mprotect(code, size, PROT_READ | PROT_EXEC))
        skip("needs executable anonymous memory");

    /* Every other call is from the first stub, which makes that one busy. */
    for (size_t i = 0; i < COUNT(blocks); i++) {
        stub_function *call = (stub_function *)(code + i % 2 * i * sizeof stub);
        blocks[i] = memset(call(100, malloc), (int)i, 100);
    }
    munmap(code, size);
    verify_and_free_the_burst();
    expect_peak_below(24 * MIB, ALWAYS);
#else
    skip("needs x86-64");
#endif
}

typedef void inspector(enum method_id method);

static void use_the_deep_frame(void)
{
    run_as_coroutine(allocate_a_burst, MIB);
}

/* The two plugins have the same code, but the step out of one's frame overshoots the other's. */
static void use_the_replacement(void *(*load)(const char *), inspector *inspect)
{
    void *(*first)(size_t) = allocator;
    allocator = find_symbol(load("shallow_frame"), "plugin_allocate");
    if (allocator != first)
        skip("the second library went to another address");
    run_as_coroutine(allocate_a_burst, 16 * KIB);
    inspect(METHOD_GENERATION);
    verify_and_free_the_burst();
}

static void replace_a_library(void *(*load)(const char *), int (*unload)(void *),
                              inspector *inspect)
{
    void *plugin = load("deep_frame");
    allocator = find_symbol(plugin, "plugin_allocate");
    use_the_deep_frame();
    inspect(METHOD_ASET);
    verify_and_free_the_burst();
    require(unload(plugin) == 0);
    use_the_replacement(load, inspect);
}

static void accept_any_type(enum method_id method)
{
    (void)method;
}

static void expect_type(enum method_id method)
{
    for (size_t i = 0; i < COUNT(blocks); i++)
        require(word_method(chunk_word(blocks[i])) == method);
}

#define PLUGIN_RULES "MCXT_RULES=aset lib=deep_frame*; generation lib=shallow_frame*"

CASE(a_library_is_replaced_at_the_same_address, WALKING)
{
    replace_a_library(load_module, dlclose, accept_any_type);
}

CASE(rules_follow_a_replaced_library, AUTO, PLUGIN_RULES)
{
    replace_a_library(load_module, dlclose, expect_type);
}

/* glibc's own, as a library in another namespace would reach it. */
static void *unwrapped(const char *name)
{
#if __GLIBC_PREREQ(2, 34)
    return find_symbol(dlopen(LIBC_SO, RTLD_NOW), name);
#else
    return find_symbol(dlopen(LIBDL_SO, RTLD_NOW), name);
#endif
}

static void *(*glibc_dlopen)(const char *, int);

static void *load_unseen(const char *name)
{
    char path[128];
    snprintf(path, sizeof path, "$ORIGIN/.libs/%s.so", name);
    void *module = glibc_dlopen(path, RTLD_NOW);
    expect(module, "%s", dlerror());
    return module;
}

/* As glibc does with its iconv and NSS modules, and as it looks to a thread that wins a race. */
CASE(a_library_is_replaced_without_a_call_to_the_shim, WALKING)
{
    glibc_dlopen = unwrapped("dlopen");
    replace_a_library(load_unseen, unwrapped("dlclose"), accept_any_type);
}

#ifdef WRAPS_CALLOC
void *__libc_calloc(size_t count, size_t each); /* NOLINT(*-reserved-identifier,cert-dcl*) */

/* With this in between, the shim cannot tell when the loader is about to map a library. */
VISIBLE void *calloc(size_t count, size_t each)
{
    void *volatile block = __libc_calloc(count, each);
    return block;
}
#else
/* The same code under another name, so that only the shim's own records can tell the two apart. */
CASE(rules_follow_a_library_that_is_replaced_without_a_call_to_the_shim, ASET, PLUGIN_RULES)
{
    void *(*open_unseen)(const char *, int) = unwrapped("dlopen");
    int (*close_unseen)(void *) = unwrapped("dlclose");
    void *plugin = load_module("shallow_frame");
    void *(*first)(size_t) = allocator = find_symbol(plugin, "plugin_allocate");
    run_as_coroutine(allocate_a_burst, MIB);
    expect_type(METHOD_GENERATION);
    verify_and_free_the_burst();

    Dl_info library;
    char alias[64];
    require(dladdr(first, &library));
    snprintf(alias, sizeof alias, "/proc/self/fd/%d", open(library.dli_fname, O_RDONLY));
    require(close_unseen(plugin) == 0);
    allocator = find_symbol(open_unseen(alias, RTLD_NOW), "plugin_allocate");
    if (allocator != first)
        skip("the second library went to another address");
    run_as_coroutine(allocate_a_burst, MIB);
    expect_type(METHOD_ASET);
}
#endif

CASE(a_library_first_allocates_in_its_destructor, WALKING)
{
    void *plugin = load_module("deep_frame");
    allocator = find_symbol(plugin, "plugin_allocate");
    *(void (**)(void))find_symbol(plugin, "plugin_on_unload") = use_the_deep_frame;
    require(dlclose(plugin) == 0);
    verify_and_free_the_burst();
    use_the_replacement(load_module, accept_any_type);
}
