/* Patterns in which every block is freed by another thread.  Batches keep the locks cheap. */
#include "blocks.h"
#include "patterns.h"

/* producer-consumer: threads work in pairs, and each pair has a queue of its own. */
enum {
    BATCH_SIZE = 512,
    QUEUE_LENGTH = 16,
    BATCH_COUNT = 4000
};

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t produced, consumed;
    struct block *batches[QUEUE_LENGTH][BATCH_SIZE];
};

static void queue_wait_while_holding(struct queue *queue, size_t batches)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->produced - queue->consumed == batches)
        pthread_cond_wait(&queue->changed, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
}

static void queue_advance(struct queue *queue, size_t *counter)
{
    pthread_mutex_lock(&queue->lock);
    ++*counter;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
}

static void produce_for_partner(struct queue *queue, struct worker pair)
{
    uint64_t random = 8 + pair.index;
    for (size_t batch = 0; batch < share_of(pair, BATCH_COUNT); batch++) {
        queue_wait_while_holding(queue, QUEUE_LENGTH);
        for (size_t i = 0; i < BATCH_SIZE; i++)
            queue->batches[batch % QUEUE_LENGTH][i] = block_new(small_size(&random));
        queue_advance(queue, &queue->produced);
    }
}

static uint64_t consume_from_partner(struct queue *queue, struct worker pair)
{
    uint64_t sum = 0;
    for (size_t batch = 0; batch < share_of(pair, BATCH_COUNT); batch++) {
        queue_wait_while_holding(queue, 0);
        for (size_t i = 0; i < BATCH_SIZE; i++)
            sum += block_drop(queue->batches[batch % QUEUE_LENGTH][i]);
        queue_advance(queue, &queue->consumed);
    }
    return sum;
}

/* A worker's place among the producers, which are the odd ones, or among the consumers. */
static struct worker among_its_kind(struct worker worker)
{
    if (worker.count % 2 != 0)
        errx(2, "this pattern needs an even number of threads");
    return (struct worker){worker.index / 2, worker.count / 2};
}

uint64_t producer_consumer(struct worker worker)
{
    static struct queue queues[MAX_THREADS / 2];
    struct worker pair = among_its_kind(worker);
    struct queue *queue = &queues[pair.index];
    bool is_producer = worker.index % 2;
    if (is_producer) {
        pthread_mutex_init(&queue->lock, NULL);
        pthread_cond_init(&queue->changed, NULL);
    }
    wait_for_all_workers();
    if (!is_producer)
        return consume_from_partner(queue, pair);
    produce_for_partner(queue, pair);
    return 0;
}

/* many-to-many: one queue for all, so that any consumer may get any producer's blocks. */
enum {
    PARCEL_SIZE = 256,
    PARCEL_COUNT = 19200,
    DEPOT_ROOM = 128
};

struct parcel {
    struct block *blocks[PARCEL_SIZE];
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_room, has_parcel;
    size_t added, taken;
    struct parcel *parcels[DEPOT_ROOM];
} depot = {.lock = PTHREAD_MUTEX_INITIALIZER,
           .has_room = PTHREAD_COND_INITIALIZER,
           .has_parcel = PTHREAD_COND_INITIALIZER};

static void depot_add(struct parcel *parcel)
{
    pthread_mutex_lock(&depot.lock);
    while (depot.added - depot.taken == DEPOT_ROOM)
        pthread_cond_wait(&depot.has_room, &depot.lock);
    depot.parcels[depot.added++ % DEPOT_ROOM] = parcel;
    pthread_mutex_unlock(&depot.lock);
    pthread_cond_signal(&depot.has_parcel);
}

static struct parcel *depot_take(void)
{
    pthread_mutex_lock(&depot.lock);
    while (depot.added == depot.taken)
        pthread_cond_wait(&depot.has_parcel, &depot.lock);
    struct parcel *parcel = depot.parcels[depot.taken++ % DEPOT_ROOM];
    pthread_mutex_unlock(&depot.lock);
    pthread_cond_signal(&depot.has_room);
    return parcel;
}

static struct parcel *parcel_new(uint64_t *random)
{
    struct parcel *parcel = checked(malloc(sizeof *parcel));
    for (size_t i = 0; i < PARCEL_SIZE; i++)
        parcel->blocks[i] = block_new(small_size(random));
    return parcel;
}

static uint64_t parcel_drop(struct parcel *parcel)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < PARCEL_SIZE; i++)
        sum += block_drop(parcel->blocks[i]);
    free(parcel);
    return sum;
}

uint64_t many_to_many(struct worker worker)
{
    uint64_t random = 11 + worker.index;
    uint64_t sum = 0;
    for (size_t left = share_of(among_its_kind(worker), PARCEL_COUNT); left > 0; left--) {
        if (worker.index % 2)
            depot_add(parcel_new(&random));
        else
            sum += parcel_drop(depot_take());
    }
    return sum;
}
