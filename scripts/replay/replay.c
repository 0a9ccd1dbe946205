#include "replay.h"

#include <stdlib.h>
#include <string.h>

#include "heap/context_types.h"

#define SHARD_SLOTS 4096

/* What stands before each block, as its span does in the shim. */
struct descriptor {
    uint16_t users[SPAN_MAX_BLOCK / BLOCK_UNIT]; /* of each page */
    uint64_t word;                               /* 0 unless the block is packed */
    size_t state_size;
};

struct shard {
    struct shard *next;
    uint32_t arena, size_class;
    size_t live_objects;
    struct mcxt_context context; /* the rest of its type's struct follows */
};

/* Where a live object is.  Without a block it has pages of its own. */
struct place {
    struct block *block;
    uint32_t offset, space;
};

static struct shard *shards[SHARD_SLOTS];
static size_t pinned;

/*
 * The last page of a shard that holds anything is half empty in the program as in the sample, so
 * that part must not be scaled.
 */
static size_t unscaled;

static struct descriptor *descriptor_of(const struct block *block)
{
    return (struct descriptor *)block - 1;
}

void context_fault(const char *fault, const void *address)
{
    die("%s: %p", fault, address);
}

static void use_pages(const struct block *block, uint32_t start, uint32_t end, int change)
{
    uint16_t *users = descriptor_of(block)->users;
    for (size_t page = start / BLOCK_UNIT; page <= (end - 1) / BLOCK_UNIT; page++) {
        pinned -= users[page] ? BLOCK_UNIT : 0;
        users[page] += change;
        pinned += users[page] ? BLOCK_UNIT : 0;
    }
}

static void count_object(struct mcxt_context *context, int change)
{
    struct shard *shard = (struct shard *)((char *)context - offsetof(struct shard, context));
    unscaled -= shard->live_objects ? BLOCK_UNIT / 2 : 0;
    shard->live_objects += change;
    unscaled += shard->live_objects ? BLOCK_UNIT / 2 : 0;
}

static struct block *make_block(size_t size, uint64_t word, size_t state_size)
{
    struct descriptor *descriptor = malloc(sizeof *descriptor + size);
    if (!descriptor)
        die("out of memory");
    *descriptor = (struct descriptor){.word = word, .state_size = sizeof(struct span) + state_size};
    pinned += descriptor->state_size;
    return (struct block *)(descriptor + 1);
}

/* Its header pins its first page. */
void *source_acquire(struct mcxt_context *context, size_t size)
{
    (void)context;
    struct block *block = make_block(size, 0, 0);
    use_pages(block, 0, 1, 1);
    return block;
}

void *source_acquire_packed(struct mcxt_context *context, size_t size, size_t state_size,
                            uint64_t word)
{
    (void)context;
    (void)size;
    return make_block(state_size, word, state_size);
}

/* A packed block's data is never read or written, so it need not be there. */
char *source_packed_data(const struct block *block)
{
    return (char *)block;
}

void source_release(struct block *block, size_t size)
{
    struct descriptor *descriptor = descriptor_of(block);
    (void)size;
    pinned -= descriptor->state_size + (descriptor->word ? 0 : BLOCK_UNIT);
    free(descriptor);
}

static struct mcxt_context *context_for(uint32_t arena, enum policy policy, unsigned size_class)
{
    struct shard **link = &shards[(arena * 101 + size_class) % SHARD_SLOTS];
    for (; *link; link = &(*link)->next)
        if ((*link)->arena == arena && (*link)->size_class == size_class)
            return &(*link)->context;
    enum policy type = policy_type(policy, size_class);
    struct shard *shard =
        must_allocate(1, offsetof(struct shard, context) + context_types[type].context_size);
    *shard = (struct shard){.arena = arena, .size_class = size_class};
    context_type_init(&shard->context, type, size_class);
    *link = shard;
    return &shard->context;
}

static char *allocate(struct mcxt_context *context, size_t size)
{
    const struct context_methods *methods = context_methods(context);
    char *chunk;
    while (!(chunk = methods->alloc_current(context, size, CHUNK_ALIGNMENT))) {
        struct block *block = methods->find_block(context, size, CHUNK_ALIGNMENT);
        if (!block)
            block = methods->new_block(context, size, CHUNK_ALIGNMENT);
        struct block *retired = context_switch_block(context, block);
        if (retired && block_live(retired) == 0)
            block_release(retired);
    }
    return chunk;
}

static uint64_t word_of(const struct place *place)
{
    uint64_t word = descriptor_of(place->block)->word;
    return word ? word : chunk_word((char *)place->block + place->offset);
}

/* A chunk with a header also pins the page of the header after it, which starts a hole. */
static void use_chunk(const struct place *place, int change)
{
    uint32_t margin = descriptor_of(place->block)->word ? 0 : CHUNK_HEADER;
    uint32_t end =
        (uint32_t)min_size(place->offset + place->space + 2 * margin, place->block->size);
    use_pages(place->block, place->offset - margin, end, change);
    count_object(place->block->context, change);
}

static struct place place_object(const struct object *object, struct plan plan)
{
    uint32_t arena = plan.arena_of_cell[object->cell];
    enum policy policy = plan.policy_of_arena[arena];
    size_t size = max_size(object->size, 1);
    if (size > policy_chunk_limit(policy)) {
        pinned += align_up(size, BLOCK_UNIT);
        return (struct place){.space = (uint32_t)align_up(size, BLOCK_UNIT)};
    }
    struct mcxt_context *context = context_for(arena, policy, policy_class(policy, size));
    char *chunk = allocate(context, size);
    struct place place = {context->current,
                          (uint32_t)((uintptr_t)chunk - (uintptr_t)context->current), 0};
    place.space =
        context_methods(context)->inspect(place.block, word_of(&place), place.offset).usable;
    use_chunk(&place, 1);
    return place;
}

static void free_object(const struct place *place)
{
    struct block *block = place->block;
    if (!block) {
        pinned -= place->space;
        return;
    }
    const struct context_methods *methods = context_methods(block->context);
    uint64_t word = word_of(place);
    use_chunk(place, -1);
    bool refile = methods->vacate(block, word, place->offset);
    if (block_live(block) == 0 && !block_is_current(block))
        block_release(block);
    else if (refile)
        block_file(block);
}

static void discard_block(struct block *block, void *unused)
{
    (void)unused;
    free(descriptor_of(block));
}

static void discard_shards(void)
{
    for (size_t slot = 0; slot < SHARD_SLOTS; slot++) {
        for (struct shard *shard = shards[slot], *next; shard; shard = next) {
            next = shard->next;
            context_visit_blocks(&shard->context, discard_block, NULL);
            free(shard);
        }
        shards[slot] = NULL;
    }
    pinned = unscaled = 0;
}

static size_t in_proportion(const struct trace *trace)
{
    size_t excess = (size_t)((double)unscaled * (1 - 1 / trace->scale));
    return pinned - min_size(excess, pinned / 2);
}

struct outcome replay(const struct trace *trace, struct plan plan, uint32_t settled_time)
{
    struct place *places = must_allocate(trace->object_count, sizeof *places);
    struct outcome outcome = {0};
    size_t live = 0, worst = 0, count = trace_events_until(trace, settled_time);
    double area = 0;
    for (size_t i = 0; i < count; i++) {
        struct event event = trace->events[i];
        const struct object *object = &trace->objects[event.object];
        if (object->birth == i) {
            places[event.object] = place_object(object, plan);
            live += object->size;
        } else {
            free_object(&places[event.object]);
            live -= object->size;
        }
        uint32_t until = i + 1 < count ? trace->events[i + 1].time : settled_time;
        area += (double)in_proportion(trace) * (until - event.time);
        outcome.peak = max_size(outcome.peak, in_proportion(trace));
        if (pinned - live > worst) {
            worst = pinned - live;
            outcome.worst_time = event.time;
        }
    }
    outcome.settled = in_proportion(trace);
    outcome.mean = settled_time ? (size_t)(area / settled_time) : pinned;
    discard_shards();
    free(places);
    return outcome;
}
