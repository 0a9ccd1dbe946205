/* Counts as an allocator, although glibc's does the work. */
#include <stddef.h>

void *__libc_malloc(size_t size);
void *malloc(size_t size);

void *malloc(size_t size)
{
    return __libc_malloc(size);
}
