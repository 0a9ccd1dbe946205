#include "modes/report/kernel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/os.h"

#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_EXCLUSIVE (UINT64_C(1) << 56)
#define PAGES_PER_READ 64

/*
 * A page that was only ever read is the kernel's zero page: present, but not in RSS.  It is not
 * exclusive, which tells it from the rest unless the process shares pages since a fork.  The reader
 * of live files has the same rule, in stats/residency.py.
 */
struct page_map kernel_open_page_map(struct kernel_figures kernel)
{
    return (struct page_map){file_open(file_in_own_proc("pagemap").text, O_RDONLY),
                             PAGE_IS_PRESENT | (kernel.shares_nothing ? PAGE_IS_EXCLUSIVE : 0)};
}

void kernel_close_page_map(struct page_map map)
{
    if (map.descriptor >= 0)
        file_close(map.descriptor);
}

/* Not mincore(), which the usual seccomp filters for services answer by killing the process. */
size_t kernel_resident_bytes(struct page_map map, uintptr_t start, size_t size, size_t otherwise)
{
    const size_t page_size = os_page_size();
    uint64_t words[PAGES_PER_READ];
    size_t bytes = 0;
    for (uintptr_t page = start / page_size, end = start + size; page * page_size < end;) {
        size_t count = min_size(PAGES_PER_READ, (end - 1) / page_size + 1 - page);
        if (syscall(SYS_pread64, map.descriptor, words, count * sizeof *words,
                    page * sizeof *words) != (long)(count * sizeof *words))
            return otherwise;
        for (size_t i = 0; i < count; i++, page++)
            if ((words[i] & map.resident_bits) == map.resident_bits)
                bytes += min_size((page + 1) * page_size, end) - max_size(page * page_size, start);
    }
    return bytes;
}

/* From a line such as "Rss:    1234 kB". */
static size_t bytes_after(struct slice text, const char *label)
{
    const char *next = memmem(text.start, slice_length(text), label, strlen(label));
    size_t kib = 0;
    for (; next && next < text.end && *next != 'k'; next++)
        if (*next >= '0' && *next <= '9')
            kib = kib * 10 + (size_t)(*next - '0');
    return kib * KIB;
}

struct kernel_figures kernel_read_figures(void)
{
    struct file_contents rollup;
    if (!file_read(file_in_own_proc("smaps_rollup").text, 4 * KIB, &rollup))
        return (struct kernel_figures){0};
    struct kernel_figures kernel = {.rss_bytes = bytes_after(rollup.bytes, "\nRss:"),
                                    .anonymous_bytes = bytes_after(rollup.bytes, "\nAnonymous:")};
    size_t own_share = bytes_after(rollup.bytes, "\nPss_Anon:");
    kernel.shares_nothing = own_share > 0 && own_share >= kernel.anonymous_bytes;
    file_release(&rollup);
    return kernel;
}
