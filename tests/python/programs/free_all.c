/* Frees all that it allocates and then rests.  As they come, allocators keep those pages a while.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGE_BYTES = 24 << 20,
    CHUNK_BYTES = 4000,
    CHUNKS = 6000
};

static void *filled(size_t size)
{
    void *chunk = malloc(size);
    if (!chunk)
        exit(EXIT_FAILURE);
    return memset(chunk, 1, size);
}

int main(void)
{
    static void *chunks[CHUNKS];
    free(filled(LARGE_BYTES)); /* which makes glibc raise its threshold for trimming */
    for (int i = 0; i < CHUNKS; i++)
        chunks[i] = filled(CHUNK_BYTES);
    for (int i = 0; i < CHUNKS; i++)
        free(chunks[i]);
    sleep(1);
    return EXIT_SUCCESS;
}
