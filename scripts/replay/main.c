/*
 * mcxt-replay RECORDING MOST_OBJECTS: the heavy loops of `mcxt tune`, which is its only user.
 *
 * It starts by printing the trace's cell count, object count, start, last time and scale.  Then it
 * answers each request on stdin with lines of numbers.  Every answer ends with an empty line.
 *
 *   cells TIME
 *   replay TIME ARENAS POLICY... ARENA...     with a policy for each arena, an arena for each cell
 */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fates.h"
#include "replay.h"

#define MAX_ARENAS (1U << 20)

static uint32_t read_below(size_t limit)
{
    char word[24], *end = word;
    unsigned long number = scanf("%23s", word) == 1 ? strtoul(word, &end, 10) : 0;
    if (end == word || *end != '\0' || number >= limit)
        die("expected a number under %zu", limit);
    return (uint32_t)number;
}

static uint32_t *read_list(size_t count, size_t limit)
{
    uint32_t *list = must_allocate(count, sizeof *list);
    for (size_t i = 0; i < count; i++)
        list[i] = read_below(limit);
    return list;
}

static void answer_replay(const struct trace *trace, uint32_t time)
{
    size_t arenas = read_below(MAX_ARENAS);
    uint32_t *policies = read_list(arenas, POLICY_BUMP + 1);
    uint32_t *arena_of_cell = read_list(trace->cell_count, arenas);
    struct outcome outcome = replay(trace, (struct plan){arena_of_cell, policies}, time);
    printf("%zu %zu %zu %u\n", outcome.peak, outcome.mean, outcome.settled, outcome.worst_time);
    free(policies);
    free(arena_of_cell);
}

static void end_answer(void)
{
    putchar('\n');
    fflush(stdout);
}

int main(int count, char **arguments)
{
    if (count != 3)
        die("this is a part of `mcxt tune`, and is not meant to be run by itself");

    /* Each replay would otherwise fault in its blocks anew. */
    mallopt(M_TRIM_THRESHOLD, INT32_MAX);
    mallopt(M_MMAP_MAX, 0);

    struct trace trace = trace_load(arguments[1], strtoul(arguments[2], NULL, 10));
    printf("%zu %zu %llu %u %f\n", trace.cell_count, trace.object_count,
           (unsigned long long)trace.start,
           trace.event_count ? trace.events[trace.event_count - 1].time : 0, trace.scale);
    end_answer();
    for (char request[16]; scanf("%15s", request) == 1; end_answer()) {
        uint32_t time = read_below(UINT32_MAX);
        if (strcmp(request, "cells") == 0)
            print_cells(&trace, time);
        else if (strcmp(request, "replay") == 0)
            answer_replay(&trace, time);
        else
            die("unknown request");
    }
    return EXIT_SUCCESS;
}
