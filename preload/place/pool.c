#include "place/pool.h"

#include "base/os.h"

#define BLOCK_BYTES (64 * KIB)

static char *next;
static size_t available;

void *pool_allocate(size_t size)
{
    size = align_up(size, sizeof(void *));
    if (size > BLOCK_BYTES / 4)
        return os_map(size);
    if (size > available) {
        char *block = os_map(BLOCK_BYTES);
        if (block == NULL)
            return NULL;
        next = block;
        available = BLOCK_BYTES;
    }
    available -= size;
    next += size;
    return next - size;
}
