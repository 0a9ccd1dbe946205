#include "trace.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "heap/size_class.h"
#include "modes/record/recording_format.h"

#define MAX_SITES ((size_t)1 << 18)

/* An event before it has been sorted. */
struct stamp {
    uint32_t tick, time, object;
};

struct loader {
    struct trace trace;
    struct stamp *stamps;
    uint32_t (*cell_numbers)[SIZE_BUCKETS]; /* by site; each plus 1 */
};

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void *must_allocate(size_t count, size_t size)
{
    void *memory = calloc(max_size(count, 1), size);
    if (!memory)
        die("out of memory");
    return memory;
}

static uint32_t cell_for(struct loader *loader, uint32_t site, uint32_t size)
{
    unsigned bucket = ceil_log2(max_size(size, CHUNK_ALIGNMENT)) - highest_bit(CHUNK_ALIGNMENT);
    uint32_t *number = &loader->cell_numbers[site][bucket];
    if (!*number) {
        loader->trace.cells[loader->trace.cell_count++] = (struct cell){site, size, size};
        *number = (uint32_t)loader->trace.cell_count;
    }
    struct cell *cell = &loader->trace.cells[*number - 1];
    cell->min_size = (uint32_t)min_size(cell->min_size, size);
    cell->max_size = (uint32_t)max_size(cell->max_size, size);
    return *number - 1;
}

/* A process may have been killed in the middle of anything, so what makes no sense is dropped. */
static void add_window(struct loader *loader, const struct recorded_window *window, uint32_t number)
{
    struct trace *trace = &loader->trace;
    for (size_t i = 0; i < min_size(window->count, WINDOW_OBJECTS); i++) {
        const struct recorded_object *seen = &window->objects[i];
        if (seen->site >= MAX_SITES || seen->size > MEDIUM_MAX || seen->birth_tick == 0)
            continue;
        uint32_t index = (uint32_t)trace->object_count++;
        trace->objects[index] = (struct object){cell_for(loader, seen->site, seen->size),
                                                seen->size,
                                                window->thread,
                                                number,
                                                NEVER,
                                                NEVER};
        loader->stamps[trace->event_count++] =
            (struct stamp){seen->birth_tick, seen->birth_time, index};
        if (seen->death_tick > seen->birth_tick)
            loader->stamps[trace->event_count++] =
                (struct stamp){seen->death_tick, seen->death_time, index};
    }
}

static int by_tick(const void *a, const void *b)
{
    uint32_t left = ((const struct stamp *)a)->tick, right = ((const struct stamp *)b)->tick;
    return (left > right) - (left < right);
}

static void order_events(struct trace *trace, struct stamp *stamps)
{
    qsort(stamps, trace->event_count, sizeof *stamps, by_tick);
    trace->events = must_allocate(trace->event_count, sizeof *trace->events);
    uint32_t time = 0;
    for (uint32_t i = 0; i < trace->event_count; i++) {
        struct object *object = &trace->objects[stamps[i].object];
        time = (uint32_t)max_size(time, stamps[i].time);
        trace->events[i] = (struct event){stamps[i].object, time};
        *(object->birth == NEVER ? &object->birth : &object->death) = i;
    }
}

static void read_exactly(FILE *file, const char *path, void *place, size_t size)
{
    if (fread(place, size, 1, file) != 1)
        die("%s: %s", path, ferror(file) ? strerror(errno) : "the recording is cut short");
}

struct trace trace_load(const char *path, size_t most_objects)
{
    struct recording header;
    FILE *file = fopen(path, "rb");
    if (!file)
        die("%s: %s", path, strerror(errno));
    read_exactly(file, path, &header, sizeof header);
    if (memcmp(header.magic, RECORDING_MAGIC, sizeof header.magic) != 0 ||
        header.window_count > RECORDING_WINDOWS)
        die("%s: not a recording of this release", path);

    size_t all = header.window_count, kept = min_size(all, most_objects / WINDOW_OBJECTS + 1);
    size_t room = kept * WINDOW_OBJECTS;
    struct recorded_window *window = must_allocate(1, sizeof *window);
    struct loader loader = {
        .trace = {.objects = must_allocate(room, sizeof(struct object)),
                  .cells = must_allocate(room, sizeof(struct cell)),
                  .start = header.start,
                  .scale = kept ? (double)header.windows_seen / (double)kept : 1},
        .stamps = must_allocate(2 * room, sizeof(struct stamp)),
        .cell_numbers = must_allocate(MAX_SITES, sizeof *loader.cell_numbers),
    };
    for (size_t i = 0; i < all; i++) {
        read_exactly(file, path, window, sizeof *window);
        if (i * kept / all != (i + 1) * kept / all)
            add_window(&loader, window, (uint32_t)i);
    }
    order_events(&loader.trace, loader.stamps);
    fclose(file);
    free(window);
    free(loader.stamps);
    free(loader.cell_numbers);
    return loader.trace;
}

size_t trace_events_until(const struct trace *trace, uint32_t time)
{
    size_t low = 0, high = trace->event_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (trace->events[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
