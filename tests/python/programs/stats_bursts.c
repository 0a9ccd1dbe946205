/*
 * Bursts whose sites have known lifetimes.  Each line of stdin says how the survivors of the next
 * are chosen, and is answered with a line.  They stay until the end of the burst after.  A burst
 * that is to "stay" has no drop, and must be the last.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RECORDS 48000
#define ONE_IN 16
#define RARE_PERIOD 500
#define SCRATCH_LIFE 512

#define SITE(name)                                                                                 \
    static __attribute__((noinline)) void *name(size_t size)                                       \
    {                                                                                              \
        void *chunk = malloc(size);                                                                \
        if (chunk == NULL)                                                                         \
            abort();                                                                               \
        memset(chunk, __LINE__, size);                                                             \
        __asm__ volatile("" : : "r"(chunk) : "memory");                                            \
        return chunk;                                                                              \
    }

SITE(new_head)
SITE(new_body)
SITE(new_tail)
SITE(new_scratch)
SITE(new_buffer)
SITE(new_index)
SITE(new_mixed)
SITE(new_rare)

enum part {
    HEAD,
    BODY,
    TAIL,
    BUFFER,
    INDEX,
    MIXED,
    RARE,
    PARTS
};

static void *generations[2][RECORDS][PARTS];
static unsigned bursts;

static bool is_lucky(size_t number)
{
    uint64_t hash = (number + bursts * UINT64_C(1000003)) * UINT64_C(0x9E3779B97F4A7C15);
    return ((hash ^ hash >> 31) * UINT64_C(0xD6E8FEB86659FD93) >> 32) % ONE_IN == 0;
}

/* Most of the mixed site's chunks are small and die at once, but most of its bytes last. */
static bool is_big(size_t record)
{
    return record % 3 == 0;
}

static __attribute__((noinline)) void grow(void *(*records)[PARTS])
{
    void *scratch[SCRATCH_LIFE] = {0};
    for (size_t i = 0; i < RECORDS; i++) {
        records[i][HEAD] = new_head(96);
        records[i][BODY] = new_body(192);
        records[i][TAIL] = new_tail(128);
        free(scratch[i % SCRATCH_LIFE]);
        scratch[i % SCRATCH_LIFE] = new_scratch(64);
        records[i][BUFFER] = new_buffer(160);
        records[i][INDEX] = new_index(32);
        records[i][MIXED] = new_mixed(48 + (size_t)is_big(i) * 272);
        if (!is_big(i)) {
            free(records[i][MIXED]);
            records[i][MIXED] = NULL;
        }
        if (i % RARE_PERIOD == 0)
            records[i][RARE] = new_rare(256);
    }
    for (size_t i = 0; i < SCRATCH_LIFE; i++)
        free(scratch[i]);
}

static bool survives(size_t record, enum part part, bool in_groups)
{
    if (part <= TAIL)
        return is_lucky(in_groups ? record : record * PARTS + part);
    return part != BUFFER;
}

static void drop(bool in_groups)
{
    for (size_t i = 0; i < RECORDS; i++) {
        for (enum part part = HEAD; part < PARTS; part++) {
            void **fresh = &generations[bursts % 2][i][part];
            void **old = &generations[(bursts + 1) % 2][i][part];
            free(*old);
            *old = NULL;
            if (!survives(i, part, in_groups)) {
                free(*fresh);
                *fresh = NULL;
            }
        }
    }
}

/* A drop is judged during the calls that follow it. */
static void idle(void)
{
    for (int tick = 0; tick < 24; tick++) {
        usleep(25000);
        for (int call = 0; call < 100; call++)
            free(new_scratch(16));
    }
}

int main(void)
{
    char line[32];
    for (; fgets(line, sizeof line, stdin) != NULL; bursts++) {
        grow(generations[bursts % 2]);
        if (strcmp(line, "stay\n") != 0)
            drop(strcmp(line, "in groups\n") == 0);
        idle();
        if (puts("done") == EOF || fflush(stdout) != 0)
            return 1;
    }
    return 0;
}
