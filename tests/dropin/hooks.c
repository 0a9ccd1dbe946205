/*
 * Libraries that watch memory leave the process, as MPI's do, by patching libc's munmap(), mremap()
 * and madvise(); and others that define those functions themselves.
 */
#include <link.h>
#include <sys/syscall.h>

#include "cases.h"

#define OWN_HEAP (ALWAYS & ~(GLIBC | SYSTEM))

/* Called before a range goes. */
static void (*on_loss)(char *start, size_t size);

static int hooked_munmap(void *start, size_t size)
{
    on_loss(start, size);
    return (int)syscall(SYS_munmap, start, size);
}

static int hooked_madvise(void *start, size_t size, int advice)
{
    if (advice == MADV_DONTNEED)
        on_loss(start, size);
    return (int)syscall(SYS_madvise, start, size, advice);
}

static void *hooked_mremap(void *start, size_t old_size, size_t size, int flags)
{
    on_loss(start, old_size);
    return (void *)syscall(SYS_mremap, start, old_size, size, flags, NULL);
}

static const struct {
    const char *name;
    void *hook;
} hooks[] = {{"munmap", hooked_munmap}, {"madvise", hooked_madvise}, {"mremap", hooked_mremap}};

static void overwrite(void *address, const void *bytes, size_t size, int protection)
{
    char *page = (char *)((uintptr_t)address & -(uintptr_t)getpagesize());
    size_t length = (size_t)((char *)address + size - page);
    if (mprotect(page, length, protection | PROT_WRITE) != 0)
        skip("needs to patch a library");
    memcpy(address, bytes, size);
    mprotect(page, length, protection);
    __builtin___clear_cache(address, (char *)address + size);
}

static void patch_libc(void (*watcher)(char *, size_t))
{
    on_loss = watcher;
    for (size_t i = 0; i < COUNT(hooks); i++) {
        struct __attribute__((packed)) {
#ifdef __x86_64__
            uint16_t load_rax;
            void *target;
            uint16_t jump_to_rax;
        } jump = {0xb848, hooks[i].hook, 0xe0ff};
#else
            uint32_t landing_pad, load_x16, jump_to_x16;
            void *target;
        } jump = {0xd503245f, 0x58000050, 0xd61f0200, hooks[i].hook};
#endif
        void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
        overwrite(find_symbol(libc, hooks[i].name), &jump, sizeof jump, PROT_READ | PROT_EXEC);
    }
}

static int patch_got(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int i = 0; strstr(module->dlpi_name, "mcxtshim") && i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        void **slots = (void **)(module->dlpi_addr + segment->p_vaddr);
        for (size_t slot = 0; segment->p_type == PT_GNU_RELRO && slot < segment->p_memsz / 8;
             slot++)
            for (size_t each = 0; each < COUNT(hooks); each++)
                if (slots[slot] == need_symbol(hooks[each].name))
                    overwrite(&slots[slot], &hooks[each].hook, 8, PROT_READ | PROT_WRITE);
    }
    return 0;
}

static struct watched {
    char *address;
    bool was_reported;
} watched[32];

static void note_loss(char *start, size_t size)
{
    for (size_t i = 0; i < COUNT(watched); i++)
        watched[i].was_reported |= (size_t)(watched[i].address - start) < size;
}

static bool is_resident(const char *address)
{
    unsigned char state = 0;
    return !mincore((void *)((uintptr_t)address & -(uintptr_t)getpagesize()), 1, &state) &&
           state & 1;
}

/* Returns how many of the watched pages have gone. */
static size_t expect_losses_reported(void)
{
    size_t lost = 0;
    for (size_t i = 0; i < COUNT(watched); i++) {
        bool is_lost = watched[i].address && !is_resident(watched[i].address);
        expect(!is_lost || watched[i].was_reported, "watched page %zu went unseen", i);
        lost += is_lost;
    }
    memset(watched, 0, sizeof watched);
    return lost;
}

static void *blocks[16 * KIB];

/* Whole blocks, pages between survivors, large chunks, mappings, and mappings that move. */
static size_t lose_pages_every_way(void)
{
    size_t lost = 0;
    for (size_t size = 1000; size <= 32 * MIB; size *= 8) {
        size_t count = 16 * MIB / size < COUNT(blocks) ? 16 * MIB / size + 1 : COUNT(blocks);
        fill_all(blocks, count, size);
        for (size_t i = 0; i < COUNT(watched); i++)
            watched[i].address = (char *)blocks[i * count / COUNT(watched)] + size / 2;
        require(blocks[0] = realloc(blocks[0], 5 * size));
        for (size_t i = 0; i < count; i++)
            if (i % 100 != 99)
                free(blocks[i]);
        malloc_trim(0);
        lost += expect_losses_reported();
    }
    return lost;
}

CASE(patched_code_hears_of_every_page_that_goes, OWN_HEAP)
{
    need_real_kernel("mincore()");
    patch_libc(note_loss);
    require(lose_pages_every_way() > 0);
}

CASE(a_patched_got_hears_of_every_page_that_goes, OWN_HEAP)
{
    need_real_kernel("mincore()");
    free(filled(1, 1));
    on_loss = note_loss;
    dl_iterate_phdr(patch_got, NULL);
    require(lose_pages_every_way() > 0);
}

static void fail_on_loss(char *start, size_t size)
{
    finish(CASE_FAILED, "%zu bytes at %p were given up", size, (void *)start);
}

/* The other way in which MPI libraries keep their pages. */
CASE(no_page_goes_once_trimming_is_off, GLIBC | CONTEXTS)
{
    require(mallopt(M_TRIM_THRESHOLD, -1) && mallopt(M_MMAP_MAX, 0));
    patch_libc(note_loss);
    for (size_t size = 1000; size <= 32 * MIB; size *= 8) {
        size_t count = 16 * MIB / size < COUNT(blocks) ? 16 * MIB / size + 1 : COUNT(blocks);
        fill_all(blocks, count, size);
        for (size_t i = 0; i < COUNT(watched); i++)
            watched[i] = (struct watched){(char *)blocks[i * count / COUNT(watched)] + size / 2, 0};
        require(blocks[0] = realloc(blocks[0], 5 * size));
        for (size_t i = 0; i < count; i++)
            if (i % 100 != 99)
                free(blocks[i]);
        fill_all(blocks, 40, 100 * KIB);
        for (size_t i = 0; i < COUNT(watched); i++)
            if (watched[i].was_reported)
                fail_on_loss(watched[i].address, 1);
    }
}

CASE(nor_does_one_go_to_be_zeroed, GLIBC | CONTEXTS)
{
    require(mallopt(M_TRIM_THRESHOLD, -1) && mallopt(M_MMAP_MAX, 0));
    patch_libc(note_loss);
    char *table = filled(40 * MIB, 0);
    watched[0] = (struct watched){table + 20 * MIB, 0};
    free(table);
    require(holds(calloc(1, 40 * MIB), 40 * MIB, 0) && !watched[0].was_reported);
}

static void use_much_stack(char *start, size_t size)
{
    volatile char frame[64 * KIB];
    for (size_t i = sizeof frame; i > 0; i -= KIB)
        frame[i - 1] = 1;
    note_loss(start, size);
}

/* The tunable stands in for a program's thread-local data, which glibc takes out of each stack. */
CASE(a_hook_has_room_on_the_background_thread, AUTO, "MCXT_BACKGROUND=1",
     "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=240000")
{
    patch_libc(use_much_stack);
    fill_all(blocks, 8, 100 * KIB);
    watched[0] = (struct watched){(char *)blocks[4] + 50 * KIB, 0};
    free_all(blocks, 8);
    sleep(2);
    require(watched[0].was_reported);
}

static _Thread_local char *last_record;
static _Atomic size_t hook_calls;

/* The record is taken out first, since resizing it may run the hook. */
static void resize_record(size_t size)
{
    char *record = last_record;
    last_record = NULL;
    require(!record || holds(record, 16, 'r'));
    require(record = realloc(record, size));
    char *nested = last_record;
    last_record = memset(record, 'r', 16);
    free(nested);
}

static void allocate_in_hook(char *start, size_t size)
{
    (void)start, (void)size;
    size_t calls = hook_calls++;
    free(filled(20 << calls % 14, 1));
    resize_record(16 << calls % 9);
}

static void *lose_pages_under_hook(void *unused)
{
    for (int round = 0; round < 6; round++) {
        resize_record(100); /* so that the hook gets an ordinary block */
        churn(round, 400);
        free(realloc(filled(2 * MIB, 1), 40 * MIB));
        malloc_trim(0);
    }
    return unused;
}

CASE(hooks_may_allocate, OWN_HEAP)
{
    patch_libc(allocate_in_hook);
    lose_pages_under_hook(NULL);
    pthread_t other = spawn(lose_pages_under_hook, NULL);
    lose_pages_under_hook(NULL);
    join(other);
    require(hook_calls > 0);
}

/* These stand for a tracer, which takes its lock and then allocates.  glibc's malloc skips them. */
static bool is_wrapper_armed;

static long wrapped(long number, void *start, size_t size, long a, long b, long c, long d)
{
    expect(!is_wrapper_armed, "malloc called the program's wrapper of system call %ld", number);
    return syscall(number, start, size, a, b, c, d);
}

VISIBLE void *mmap(void *start, size_t size, int protection, int flags, int file, off_t offset)
{
    return (void *)wrapped(SYS_mmap, start, size, protection, flags, file, offset);
}

VISIBLE int munmap(void *start, size_t size)
{
    return (int)wrapped(SYS_munmap, start, size, 0, 0, 0, 0);
}

VISIBLE int madvise(void *start, size_t size, int advice)
{
    return (int)wrapped(SYS_madvise, start, size, advice, 0, 0, 0);
}

CASE(wrappers_are_not_called_from_malloc, ALWAYS)
{
    is_wrapper_armed = true;
    churn(1, 2000);
    free(filled(40 * MIB, 1));
    malloc_trim(0);
}
