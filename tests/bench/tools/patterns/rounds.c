/*
 * Patterns whose threads trade blocks at the end of each round.  Because they wait for each other,
 * the share that another thread frees does not depend on the scheduler or the number of cores.
 */
#include "blocks.h"
#include "patterns.h"

/* graphs: 50 MB of vertices and lists of edges, in parts that are built and dropped whole. */
enum {
    GRAPH_ROUNDS = 6,
    GRAPH_PARTS = 512,
    PART_VERTICES = 1000,
    MOST_EDGES = 12
};

struct vertex {
    struct vertex *older; /* chains the part */
    struct vertex **edges;
    size_t degree;
    uint64_t weight;
};

/* Its edges lead to any of the part's first `count` vertices. */
static struct vertex *vertex_new(struct vertex **earlier, size_t count, uint64_t *random)
{
    struct vertex *vertex = checked(malloc(sizeof *vertex));
    *vertex = (struct vertex){.weight = random_below(random, 1000)};
    if (count == 0)
        return vertex;
    vertex->older = earlier[count - 1];
    vertex->degree = 1 + random_below(random, MOST_EDGES);
    vertex->edges = checked(malloc(vertex->degree * sizeof(void *)));
    for (size_t i = 0; i < vertex->degree; i++)
        vertex->edges[i] = earlier[random_below(random, count)];
    return vertex;
}

static struct vertex *part_build(uint64_t *random)
{
    struct vertex *vertices[PART_VERTICES];
    for (size_t i = 0; i < PART_VERTICES; i++)
        vertices[i] = vertex_new(vertices, i, random);
    return vertices[PART_VERTICES - 1];
}

/* Newest first, so that every edge still leads to a live vertex. */
static uint64_t part_drop(struct vertex **part)
{
    uint64_t sum = 0;
    while (*part) {
        struct vertex *vertex = *part;
        if (vertex->edges) {
            sum += vertex->edges[vertex->degree - 1]->weight;
            free(vertex->edges);
        }
        *part = vertex->older;
        free(vertex);
    }
    return sum;
}

/* Worker i builds parts i, i + count and so on.  Every second of those goes to another worker. */
static struct vertex *parts[GRAPH_PARTS];

static uint64_t drop_most_parts(struct worker worker, unsigned round, uint64_t *random)
{
    uint64_t sum = 0;
    for (size_t row = 0; row * worker.count < GRAPH_PARTS; row++) {
        size_t part = row * worker.count + (row % 2 ? partner_of(worker, round) : worker.index);
        bool survives = round + 1 < GRAPH_ROUNDS && random_below(random, 8) == 0;
        if (part < GRAPH_PARTS && !survives)
            sum += part_drop(&parts[part]);
    }
    return sum;
}

uint64_t graphs(struct worker worker)
{
    uint64_t random = 13 + worker.index;
    uint64_t sum = 0;
    for (unsigned round = 0; round < GRAPH_ROUNDS; round++) {
        for (size_t part = worker.index; part < GRAPH_PARTS; part += worker.count)
            if (!parts[part])
                parts[part] = part_build(&random);
        wait_for_all_workers();
        sum += drop_most_parts(worker, round, &random);
        wait_for_all_workers();
    }
    return sum;
}

/* mixed-sizes: random replacement in 40 MB of blocks, of which other threads free a quarter. */
enum {
    MIX_ROUNDS = 100,
    MIX_BLOCKS = 16384,
    MIX_GIFTS = 8192, /* blocks that change threads in one round */
    OWN_FREES_PER_GIFT = 3
};

/* 16 bytes to 16 KiB, each doubling as likely as the next. */
static inline size_t mixed_size(uint64_t *state)
{
    size_t least = (size_t)16 << random_below(state, 10);
    return least + random_below(state, least);
}

static void churn_and_give(struct table *table, struct table *gifts)
{
    for (size_t i = 0; i < gifts->count; i++) {
        table_churn(table, OWN_FREES_PER_GIFT, mixed_size);
        struct block **slot = &table->slots[random_below(&table->random, table->count)];
        gifts->slots[i] = *slot;
        *slot = block_new(mixed_size(&table->random));
    }
}

uint64_t mixed_sizes(struct worker worker)
{
    /* Two sets, so that one can be filled while a slower partner still empties the other. */
    static struct table gifts[2][MAX_THREADS];
    struct table table = table_new(share_of(worker, MIX_BLOCKS), 14 + worker.index);
    for (unsigned round = 0; round < MIX_ROUNDS; round++) {
        struct table own = table_new(share_of(worker, MIX_GIFTS), 0);
        churn_and_give(&table, &own);
        gifts[round % 2][worker.index] = own;
        wait_for_all_workers();
        struct table received = gifts[round % 2][partner_of(worker, round)];
        table.sum += table_drop(&received);
    }
    return table_drop(&table);
}
