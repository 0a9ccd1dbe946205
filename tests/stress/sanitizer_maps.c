/*
 * The shim maps memory through syscall(), where ThreadSanitizer does not look.  It would take
 * the first write to a range for a race with whoever had those addresses before.
 */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../syscall_words.h"
#include "compiler.h"

/* races.sh has the shim call this for syscall(). */
long visible_syscall(long number, ...);

/* And this for os_use_libc(), so that every call comes that way. */
void keep_to_syscall(void);

void keep_to_syscall(void)
{
}

static void *map(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Nor does it look at mremap(), so that moves pages onto a range which it has seen mapped. */
static void *remap(void *start, size_t old_size, size_t size)
{
    return mremap(start, old_size, size, MREMAP_MAYMOVE | MREMAP_FIXED, map(size));
}

long visible_syscall(long number, ...)
{
    long words[SYSCALL_WORDS];
    READ_SYSCALL_WORDS(words, number);
    if (number == SYS_mmap)
        return (long)map((size_t)words[1]);
    if (number == SYS_mremap)
        return (long)remap((void *)words[0], (size_t)words[1], (size_t)words[2]);
    return syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
