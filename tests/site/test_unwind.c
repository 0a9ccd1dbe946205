/* Steps through real frames, against backtrace(), and through instructions written by hand. */
#include "../suite.h"
#include "site/cfi.h"
#include "site/unwind.h"

#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#define MAX_FRAMES 64
#define FRAME __attribute__((noinline)) static

/* Keeps a variable alive, and the call before it from becoming a jump. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

static int frames_walked;
static int frames_missed;

static bool step_out(struct frame *frame)
{
    struct frame_step step;
    return unwind_find_step(frame->pc, &step) && frame_step_out(frame, &step, false);
}

FRAME void compare_with_backtrace(void)
{
    void *expected[MAX_FRAMES];
    int count = backtrace(expected, MAX_FRAMES);
    struct frame frame = CALLER_FRAME();

    frames_walked = 1;
    do {
        ck_assert_int_lt(frames_walked, count);
        ck_assert_ptr_eq((void *)frame.pc, expected[frames_walked++]);
    } while (step_out(&frame));
    frames_missed = count - frames_walked;
}

FRAME void recurse(int depth)
{
    if (depth == 0)
        compare_with_backtrace();
    else
        recurse(depth - 1);
    KEEP(depth);
}

FRAME void plain(void)
{
    recurse(5);
    KEEP(0);
}

FRAME void grow(size_t size, void (*next)(void))
{
    char *space = alloca(size);
    KEEP(space);
    next();
    KEEP(space);
}

FRAME void with_alloca(void)
{
    static volatile size_t size = 1000;
    grow(size, plain);
    KEEP(0);
}

FRAME void with_two_allocas(void)
{
    static volatile size_t size = UNWIND_MAX_FRAME / 2;
    grow(size, with_alloca);
    KEEP(0);
}

FRAME void with_aligned_local(void)
{
    _Alignas(128) char local[128];
    KEEP(local);
    plain();
    KEEP(local);
}

/* With both of these, gcc keeps the CFA in the frame, and describes it by an expression. */
FRAME void realign(void (*next)(void))
{
    static volatile size_t size = 100;
    _Alignas(128) char local[128];
    char *space = alloca(size);
    KEEP(local);
    KEEP(space);
    next();
    KEEP(local);
}

FRAME void with_realigned_stack(void)
{
    realign(with_alloca);
    KEEP(0);
}

/* The caller's step starts from the fp that the realigned frame saved. */
FRAME void with_realigned_stack_after_alloca(void)
{
    static volatile size_t size = 1000;
    grow(size, with_realigned_stack);
    KEEP(0);
}

static int compare_and_walk(const void *a, const void *b)
{
    with_alloca();
    return *(const int *)a - *(const int *)b;
}

FRAME void through_libc(void)
{
    int numbers[] = {3, 1, 2};
    qsort(numbers, COUNT_OF(numbers), sizeof *numbers, compare_and_walk);
}

static void *walk_in_thread(void *unused)
{
    plain();
    return unused;
}

FRAME void in_a_thread(void)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, walk_in_thread, NULL), 0);
    pthread_join(thread, NULL);
}

__attribute__((noreturn)) FRAME void walk_and_exit_thread(void)
{
    plain();
    pthread_exit(NULL);
}

/* The return address lies past the end of this function. */
static void *end_with_a_call(void *unused)
{
    KEEP(unused);
    walk_and_exit_thread();
}

FRAME void past_a_call_that_never_returns(void)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, end_with_a_call, NULL), 0);
    pthread_join(thread, NULL);
}

static void (*const stacks[])(void) = {plain,
                                       with_alloca,
                                       with_two_allocas,
                                       through_libc,
                                       in_a_thread,
                                       with_aligned_local,
                                       with_realigned_stack_after_alloca,
                                       past_a_call_that_never_returns};

START_TEST(walks_to_the_outermost_frame)
{
    stacks[_i]();
    ck_assert_int_gt(frames_walked, 7);
    ck_assert_int_eq(frames_missed, 0);
}
END_TEST

static void walk_in_handler(int number)
{
    compare_with_backtrace();
    KEEP(number);
}

START_TEST(stops_at_a_signal_frame)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = walk_in_handler}, NULL);
    raise(SIGUSR1);
    ck_assert_int_eq(frames_walked, 3);
}
END_TEST

START_TEST(refuses_addresses_that_are_not_code)
{
    struct frame_step step;
    uintptr_t addresses[] = {0, 1, UINTPTR_MAX, (uintptr_t)&step, (uintptr_t)&frames_walked};
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        ck_assert(!unwind_find_step(addresses[i], &step));
}
END_TEST

#define CODE(text) .code = (text), .size = sizeof(text) - 1
#define PUSH_RBP "\x41\x0e\x10\x86\x02"
#define RBP_AT_RBP "\x10\x06\x02\x76\x00"
#define REALIGNED (STEP_FROM_FP | STEP_REALIGNED)

/* A step with no cfa_offset stands for a refusal. */
static const struct {
    const char *code;
    size_t size;
    uintptr_t pc;
    bool aarch64;
    struct frame_step step;
} programs[] = {
    {CODE(PUSH_RBP), .pc = 0, .step = {8, -8, 0, 0}},
    {CODE(PUSH_RBP), .pc = 1, .step = {16, -8, -16, 0}},
    {CODE(PUSH_RBP "\x43\x0d\x06"), .pc = 4, .step = {16, -8, -16, STEP_FROM_FP}},
    /* An early return: remember, pop rbp, and restore. */
    {CODE(PUSH_RBP "\x41\x0a\xc6\x0e\x08\x41\x0b"), .pc = 2, .step = {8, -8, 0, 0}},
    {CODE(PUSH_RBP "\x41\x0a\xc6\x0e\x08\x41\x0b"), .pc = 3, .step = {16, -8, -16, 0}},
    /* rbp is in another register, behind an expression, or outside the frame. */
    {CODE("\x09\x06\x03"), .step = {8, -8, 0, STEP_LOSES_FP}},
    {CODE("\x10\x06\x02\x76\x00"), .step = {8, -8, 0, STEP_LOSES_FP}},
    {CODE("\x86\x02"), .step = {8, -8, 0, STEP_LOSES_FP}},
    /* A realigned stack as gcc describes it, as clang does, and after the epilogue. */
    {CODE(RBP_AT_RBP "\x0f\x03\x76\x78\x06"), .step = {-8, -8, 0, REALIGNED}},
    {CODE(RBP_AT_RBP "\x10\x03\x02\x76\x78\x0f\x04\x76\x88\x7f\x06"),
     .step = {-120, -8, 0, REALIGNED}},
    {CODE(RBP_AT_RBP "\x0f\x03\x76\x78\x06\xc6\x0c\x07\x08"), .step = {8, -8, 0, 0}},
    {CODE("\x0f\x03\x76\x78\x06")},                    /* the same with rbp not saved */
    {CODE(RBP_AT_RBP "\x0f\x03\x76\x08\x06")},         /* with the CFA above rbp */
    {CODE(RBP_AT_RBP "\x0f\x03\x73\x78\x06")},         /* or below rbx */
    {CODE(RBP_AT_RBP "\x0f\x05\x76\x78\x06\x23\x08")}, /* or with more to add */
    /* A frame of 1 MiB, and one a word larger. */
    {CODE("\x0e\x80\x80\x40"), .step = {1 << 20, -8, 0, 0}},
    {CODE("\x0e\x88\x80\x40")},
    {CODE("\x0e\x0c")},             /* a misaligned frame */
    {CODE("\x90\x02")},             /* the return address is outside the frame */
    {CODE("\x07\x10")},             /* the outermost frame */
    {CODE("\x0f\x02\x77\x08")},     /* the CFA is an expression */
    {CODE("\x0d\x0a")},             /* the CFA counts from r10 */
    {CODE("\x09\x07\x08")},         /* sp is in r8, as in longjmp() */
    {CODE("\x0b")},                 /* nothing was remembered */
    {CODE("\x0a\x0a\x0a\x0a\x0a")}, /* too much was */
    {CODE("\x0e\x80")},             /* cut short */
    {CODE("\x3f\x00")},             /* no such instruction */
    /* paciasp; stp x29, x30, [sp, -32]!; mov x29, sp */
    {CODE("\x41\x2d\x41\x0e\x20\x9d\x04\x9e\x03"), .pc = 7, .aarch64 = true},
    {CODE("\x41\x2d\x41\x0e\x20\x9d\x04\x9e\x03\x41\x0d\x1d"), .pc = 12, .aarch64 = true,
     .step = {32, -24, -32, STEP_FROM_FP}},
};

START_TEST(interprets_instructions)
{
    bool aarch64 = programs[_i].aarch64;
    struct frame_description description = {
        .code_factor = aarch64 ? 4 : 1,
        .data_factor = (uint64_t)-8,
        .return_register = aarch64 ? 30 : 16,
        .common_instructions =
            aarch64 ? bytes_of("\x0c\x1f\x00", 3) : bytes_of("\x0c\x07\x08\x90\x01", 5),
        .instructions = bytes_of(programs[_i].code, programs[_i].size),
    };
    struct frame_step expected = programs[_i].step;
    struct frame_step step = {0};

    bool found =
        cfi_find_step(&description, aarch64 ? CFI_AARCH64 : CFI_X86_64, programs[_i].pc, &step);
    ck_assert_int_eq(found, expected.cfa_offset != 0);
    ck_assert_int_eq(step.cfa_offset, expected.cfa_offset);
    ck_assert_int_eq(step.pc_offset, expected.pc_offset);
    ck_assert_int_eq(step.fp_offset, expected.fp_offset);
    ck_assert_int_eq(step.flags, expected.flags);
}
END_TEST

/* Two pages of stack, and then one that cannot be read. */
START_TEST(an_untrusted_step_reads_only_what_is_mapped)
{
    size_t page = os_page_size();
    uintptr_t *stack = os_map(3 * page), *top = stack + 2 * page / sizeof *stack;
    ck_assert_int_eq(mprotect(top, page, PROT_NONE), 0);
    top[-1] = 42;
    const struct frame start = {.sp = (uintptr_t)&stack[2], .fp = (uintptr_t)&stack[4]};
    int32_t to_top = (int32_t)((uintptr_t)top - start.sp);

    struct frame frame = start;
    struct frame_step near = {16, -8, 0, STEP_UNTRUSTED}, far = {to_top, -8, 0, STEP_UNTRUSTED};
    ck_assert(frame_step_out(&frame, &near, false) && frame.sp == start.sp + 16);
    frame = start;
    ck_assert(!frame_step_out(&frame, &far, false));
    ck_assert(frame_take_step(&frame, &far, far.flags, true) && frame.pc == 42);

    stack[3] = (uintptr_t)(top + 1);
    const struct frame_step wrong[] = {
        {to_top + 8, -8, 0, STEP_UNTRUSTED},
        {to_top + 8, -16, 0, STEP_UNTRUSTED}, /* readable, but the next step would start outside */
        {to_top, -8, -16, STEP_UNTRUSTED | STEP_FROM_FP},
        {-8, -8, 0, STEP_UNTRUSTED | REALIGNED},
        {-16, -8, 0, REALIGNED}, /* the stored CFA is 0 */
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        frame = start;
        ck_assert(!frame_step_out(&frame, &wrong[i], false));
        ck_assert(!frame_take_step(&frame, &wrong[i], wrong[i].flags, true));
        ck_assert(frame.pc == start.pc && frame.sp == start.sp && frame.fp == start.fp);
    }
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("steps");
    tcase_add_loop_test(tests, walks_to_the_outermost_frame, 0, COUNT_OF(stacks));
    tcase_add_test(tests, stops_at_a_signal_frame);
    tcase_add_test(tests, refuses_addresses_that_are_not_code);
    tcase_add_loop_test(tests, interprets_instructions, 0, COUNT_OF(programs));
    tcase_add_test(tests, an_untrusted_step_reads_only_what_is_mapped);
    return run_case("unwind", tests);
}
