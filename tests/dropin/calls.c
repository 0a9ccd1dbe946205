/* What the manual pages promise of each allocation call, and what programs assume besides. */
#include "cases.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t each);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void *__libc_valloc(size_t size);
void *__libc_pvalloc(size_t size);
void __libc_free(void *block);

/* Keeps the compiler from judging a call by its constant arguments. */
static size_t opaque(size_t value)
{
    volatile size_t copy = value;
    return copy;
}

/* Compilers store to fresh blocks with aligned vector instructions. */
CASE(default_alignment, ALWAYS)
{
    for (size_t size = 1; size < 256 * KIB; size += 1 + size / 128) {
        void *blocks[] = {malloc(size), calloc(1, size), realloc(malloc(3), size),
                          realloc(malloc(2 * size), size), memalign(2, size)};
        for (size_t i = 0; i < COUNT(blocks); i++)
            expect(is_aligned(blocks[i], 16), "call %zu put %zu bytes at %p", i, size, blocks[i]);
        free_all(blocks, COUNT(blocks));
    }
}

CASE(zero_sizes, ALWAYS)
{
    void *empty[] = {malloc(0),
                     malloc(0),
                     calloc(0, 8),
                     calloc(8, 0),
                     realloc(NULL, 0),
                     memalign(8192, 0),
                     aligned_alloc(64, 0),
                     valloc(0),
                     valloc(0),
                     pvalloc(0),
                     calloc(0, opaque(SIZE_MAX))};
    for (size_t i = 0; i < COUNT(empty); i++) {
        expect(empty[i], "empty request %zu returned NULL", i);
        for (size_t j = 0; j < i; j++)
            expect(empty[i] != empty[j], "empty requests %zu and %zu share an address", j, i);
    }
    for (size_t i = 0; i < COUNT(empty); i++)
        free(memset(realloc(empty[i], 50), 1, 50));
    require(malloc_usable_size(NULL) == 0);
    free(NULL);

    errno = 0;
    for (int i = 0; i < 20000; i++)
        require(!realloc(filled(4000, 1), 0) && errno == 0);
    expect_peak_below(48 * MIB, ALWAYS);
}

#define REFUSED(call)                                                                              \
    (errno = 0, expect(!(call) && errno == ENOMEM, "%s, size %#zx: errno %d", #call, size, errno))

static void try_impossible_size(size_t size, size_t old_size)
{
    void *block = filled(old_size, 'b'), *result = &result;
    REFUSED(malloc(size));
    REFUSED(calloc(1, size));
    REFUSED(calloc(size / 2 + 1, opaque(1 << 16)));
    REFUSED(realloc(NULL, size));
    REFUSED(realloc(block, size));
    REFUSED(reallocarray(block, size / 2 + 1, opaque(1 << 16)));
    REFUSED(valloc(size));
    REFUSED(pvalloc(size));
    for (size_t alignment = 16; alignment <= 16 * MIB; alignment *= 16) {
        REFUSED(memalign(alignment, size));
        REFUSED(aligned_alloc(alignment, size));
        require(posix_memalign(&result, alignment, size) == ENOMEM && result == &result);
    }
    require(holds(block, old_size, 'b'));
    free(block);
}

/* Sizes that cannot exist, or that wrap once a header or an alignment is added. */
CASE(impossible_sizes, ALWAYS)
{
    static const size_t old_sizes[] = {100, 5000, 200 * KIB, 2 * MIB};
    for (unsigned bit = 0; bit <= 24; bit++) {
        size_t slack = (size_t)1 << bit, old_size = old_sizes[bit % COUNT(old_sizes)];
        try_impossible_size(-slack, old_size);
        try_impossible_size(PTRDIFF_MAX - slack, old_size);
        try_impossible_size(PTRDIFF_MAX + slack, old_size);
        try_impossible_size(((size_t)1 << 60) + slack, old_size); /* small, if cut to 32 bits */
    }
}

/* A reservation that the kernel does not count would turn ENOMEM into a kill later on. */
CASE(sizes_that_the_kernel_refuses, ALWAYS)
{
    size_t size = (size_t)1 << 45;
    if (mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
        skip("needs a limit on overcommitment");
    try_impossible_size(size, 100);
    try_impossible_size(size, 2 * MIB);
}

CASE(every_alignment, ALWAYS)
{
    for (size_t alignment = 8; alignment <= 128 * MIB; alignment *= 2) {
        for (size_t size = 3; size <= MIB; size *= 8) {
            void *blocks[3] = {memalign(alignment, size), aligned_alloc(alignment, size)};
            require(posix_memalign(&blocks[2], alignment, size) == 0);
            for (size_t i = 0; i < COUNT(blocks); i++)
                expect(is_aligned(blocks[i], alignment), "no %zu-aligned block", alignment);
            blocks[0] = realloc(memset(blocks[0], 'a', size), 2 * size);
            require(holds(blocks[0], size, 'a'));
            free_all(blocks, COUNT(blocks));
        }
    }
}

/* The first few calls of a size take another path than the rest. */
CASE(alignment_of_busy_sizes, ALWAYS)
{
    static void *blocks[200];
    for (size_t alignment = 32; alignment <= 4 * KIB; alignment *= 2) {
        for (size_t size = 1; size < 20 * KIB; size = size * 3 + 7) {
            for (size_t i = 0; i < COUNT(blocks); i++) {
                blocks[i] = i % 3 ? memalign(alignment, size) : malloc(size);
                require(is_aligned(blocks[i], i % 3 ? alignment : 16));
            }
            free_all(blocks, COUNT(blocks));
        }
    }
}

CASE(odd_alignments, ALWAYS)
{
    static const size_t invalid[] = {0, 1, 4, 24, 4097, SIZE_MAX};
    for (size_t i = 0; i < COUNT(invalid); i++) {
        void *result = &result;
        require(posix_memalign(&result, invalid[i], 10) == EINVAL && result == &result);
    }
    require(is_aligned(memalign(opaque(0), 10), 16));
    require(is_aligned(memalign(opaque(48), 10), 64));
    require(is_aligned(memalign(opaque(5000), 10), 8192));
    require(!memalign(opaque(SIZE_MAX), 10) && errno == EINVAL);
    for (unsigned bit = 60; bit < 64; bit++) {
        errno = 0;
        require(!memalign((size_t)1 << bit, 10) && errno == ENOMEM);
    }
}

CASE(page_allocators, ALWAYS)
{
    size_t page = getpagesize();
    for (size_t size = 1; size <= 2 * MIB; size *= 3) {
        size_t whole_pages = (size + page - 1) / page * page;
        void *plain = valloc(size), *rounded = pvalloc(size);
        require(is_aligned(plain, page) && is_aligned(rounded, page));
        require(malloc_usable_size(rounded) >= whole_pages);
        free(memset(plain, 1, size));
        free(memset(rounded, 2, whole_pages));
    }
}

/* Programs guard or seal whole pages of a block, and restore them before they free it. */
CASE(protected_pages, ALWAYS)
{
    void *blocks[64];
    size_t page = getpagesize();
    for (size_t i = 0; i < COUNT(blocks); i++)
        require(mprotect(blocks[i] = valloc(page * (1 + i % 3)), page, PROT_NONE) == 0);
    churn(1, 2000);
    malloc_trim(0);
    for (size_t i = 0; i < COUNT(blocks); i++) {
        require(mprotect(blocks[i], page, PROT_READ | PROT_WRITE) == 0);
        free(blocks[i]);
    }
}

/* Tracers call these to get at "the real malloc". */
CASE(libc_aliases, ALWAYS)
{
    for (size_t size = 8; size <= 2 * MIB; size *= 2) {
        void *blocks[] = {__libc_malloc(size),       __libc_calloc(1, size),
                          __libc_memalign(64, size), __libc_valloc(size),
                          __libc_pvalloc(size),      __libc_realloc(filled(size, 2), 3 * size)};
        require(holds(blocks[1], size, 0) && holds(blocks[5], size, 2));
        for (size_t i = 0; i < COUNT(blocks); i++)
            require(malloc_usable_size(blocks[i]) >= size);
        free_all(blocks, COUNT(blocks));
        __libc_free(filled(size, 1));
    }
}

CASE(libc_allocates_and_resizes, ALWAYS)
{
    char *text = NULL, *line = malloc(1), *copy = NULL;
    size_t length = 0, room = 1;
    FILE *stream = open_memstream(&text, &length);
    for (int i = 0; i < 30000; i++)
        fputs("0123456789", stream);
    require(fclose(stream) == 0 && length == 300000);
    stream = fmemopen(text, length, "r");
    require(getline(&line, &room, stream) == 300000 && fclose(stream) == 0);
    require(asprintf(&copy, "%s", line) == 300000 && strcmp(copy, text) == 0);
    void *blocks[] = {text, line, copy, strdup(text), realpath(".", NULL)};
    free_all(blocks, COUNT(blocks));
}

/* Growable arrays take the usable size as their capacity. */
CASE(usable_size, ALWAYS)
{
    for (size_t size = 1; size < 2 * MIB; size += 1 + size / (size < 20 * KIB ? 16 : 2)) {
        void *blocks[6];
        size_t usable[COUNT(blocks)];
        for (size_t i = 0; i < COUNT(blocks); i++) {
            blocks[i] = i % 4 ? malloc(size) : memalign(128, size);
            usable[i] = malloc_usable_size(blocks[i]);
            require(usable[i] >= size);
            memset(blocks[i], (int)i + 1, usable[i]);
        }
        for (size_t i = 0; i < COUNT(blocks); i++) {
            require(malloc_usable_size(blocks[i]) == usable[i]);
            void *grown = realloc(blocks[i], 2 * usable[i]);
            expect(holds(grown, usable[i], (int)i + 1), "lost the slack of %zu bytes", size);
            free(grown);
        }
    }
}

CASE(realloc_between_any_sizes, ALWAYS)
{
    static const size_t sizes[] = {1, 24, 1000, 1100, 20 * KIB, 100 * KIB, 300 * KIB, 2 * MIB};
    for (size_t from = 0; from < COUNT(sizes); from++) {
        for (size_t to = 0; to < COUNT(sizes); to++) {
            void *block = filled(sizes[from], 'r'), *neighbour = filled(sizes[from], 'n');
            block = realloc(block, sizes[to]);
            require(holds(block, sizes[from < to ? from : to], 'r'));
            require(malloc_usable_size(block) >= sizes[to]);
            free(memset(block, 'w', sizes[to]));
            require(holds(neighbour, sizes[from], 'n'));
            free(neighbour);
        }
    }
}

/* Copying at every step would move three terabytes, and run into the time limit. */
CASE(realloc_growth_is_linear, ALWAYS)
{
    char *buffer = NULL;
    for (size_t size = 0; size < 20 * MIB; size += 64) {
        require(buffer = realloc(buffer, size + 64));
        memset(buffer + size, 'r', 64);
    }
    require(holds(buffer, 20 * MIB, 'r'));
    expect_peak_below(120 * MIB, ALWAYS);
}

/* A locked page cannot be given back, so it keeps its contents where zeros are expected. */
static void free_with_a_page_locked(size_t size)
{
    char *block = filled(size, 1);
    if (mlock(block + size / 2, 1))
        skip("needs to lock a few pages");
    errno = EXDEV;
    free(block);
    expect(errno == EXDEV, "freeing %zu bytes set errno to %d", size, errno);
}

CASE(free_keeps_errno, ALWAYS)
{
    for (size_t size = 64; size <= 8 * MIB; size *= 2)
        for (int i = 0; i < 3; i++)
            free_with_a_page_locked(size);
}

/* Advice on a part of a block splits its mapping, which mremap() then refuses to grow. */
CASE(realloc_after_madvise, ALWAYS)
{
    for (size_t size = 64 * KIB; size <= 4 * MIB; size *= 4) {
        char *block = valloc(size);
        require(madvise((char *)memset(block, 'm', size) + size / 2, size / 4, MADV_DONTDUMP) == 0);
        block = realloc(block, 3 * size);
        require(holds(block, size, 'm'));
        free(block);
    }
}

CASE(calloc_clears_used_memory, ALWAYS)
{
    void *blocks[8];
    for (size_t size = 8; size <= 2 * MIB; size += size / 2) {
        fill_all(blocks, COUNT(blocks), size);
        free_with_a_page_locked(size);
        free_all(blocks, COUNT(blocks));
        if (size % 3 == 0)
            malloc_trim(0);
        for (size_t i = 0; i < COUNT(blocks); i++)
            expect(holds(blocks[i] = calloc(1, size), size, 0), "%zu bytes were not zero", size);
        free_all(blocks, COUNT(blocks));
    }
}

CASE(untouched_blocks_stay_untouched, ALWAYS)
{
    free(filled(1, 1)); /* Before 2.34, glibc clears a first block by hand. */
    for (int round = 0; round < 2; round++) {
        char *table = calloc(256, MIB);
        require(table);
        for (size_t at = 0; at < 256 * MIB; at += 32 * MIB)
            require(table[at]++ == 0);
        free(table);
    }
    char *sparse = malloc(1025 * MIB);
    require(sparse && malloc_usable_size(sparse) >= 1025 * MIB);
    sparse[0] = sparse[1025 * MIB - 1] = 1;
    free(sparse);
    expect_peak_below(64 * MIB, ALWAYS);
}

/* What the allocator has left in freed memory may come back as a field that was never set. */
CASE(unset_bytes_may_be_copied_anywhere, ALWAYS)
{
    enum {
        SIZE = 32,
        NODES = 8192
    };
    static char *nodes[2 * NODES], unset[NODES][SIZE];
    fill_all((void **)nodes, COUNT(nodes), SIZE);
    free_all((void **)nodes, COUNT(nodes));
    char *array = malloc(sizeof unset);
    require(array);
    __asm__ volatile("" : : "r"(array) : "memory");
    memcpy(unset, array, sizeof unset);
    uintptr_t start = (uintptr_t)array & -(uintptr_t)SIZE;
    free(array);

    fill_all((void **)nodes, COUNT(nodes), SIZE);
    for (size_t i = 0; i < COUNT(nodes); i++)
        memcpy(nodes[i], unset[((uintptr_t)nodes[i] - start) / SIZE % NODES], SIZE);
    free_all((void **)nodes, COUNT(nodes));
}
