/* Single-threaded patterns of chunks up to 32 kB. */
#include <string.h>

#include "blocks.h"
#include "patterns.h"

/* one-size: the fast paths and nothing else. */
uint64_t one_size(struct worker worker)
{
    uint64_t sum = 0;
    for (size_t left = share_of(worker, 30000000); left > 0; left--)
        sum += block_drop(block_new(64));
    return sum;
}

/* random-small: random replacement in 8 MB of small blocks. */
uint64_t random_small(struct worker worker)
{
    struct table table = table_new(share_of(worker, 50000), 1 + worker.index);
    table_churn(&table, share_of(worker, 5000000), small_size);
    return table_drop(&table);
}

/* random-medium: random replacement in 16 MB of blocks of 1 to 32 kB. */
uint64_t random_medium(struct worker worker)
{
    struct table table = table_new(share_of(worker, 1000), 2 + worker.index);
    table_churn(&table, share_of(worker, 1000000), medium_size);
    return table_drop(&table);
}

/* tree: 10 MB of nodes, built and dropped by recursion, again and again. */
struct node {
    struct node *left, *right;
    uint64_t payload[3];
};

static struct node *tree_build(unsigned depth) /* NOLINT(misc-no-recursion) */
{
    struct node *node = checked(malloc(sizeof *node));
    *node = (struct node){.payload = {depth}};
    if (depth > 0) {
        node->left = tree_build(depth - 1);
        node->right = tree_build(depth - 1);
    }
    return node;
}

static uint64_t tree_drop(struct node *node) /* NOLINT(misc-no-recursion) */
{
    if (!node)
        return 0;
    uint64_t sum = node->payload[0] + tree_drop(node->left);
    sum += tree_drop(node->right);
    free(node);
    return sum;
}

uint64_t tree(struct worker worker)
{
    /* There are too few trees to share out, so twice the copies build trees of half the size. */
    unsigned depth = 17;
    for (unsigned copies = worker.count; copies > 1; copies /= 2)
        depth--;
    uint64_t sum = 0;
    for (size_t i = 0; i < 14; i++)
        sum += tree_drop(tree_build(depth));
    return sum;
}

/* strings: 64 at a time, each grown by exactly the piece appended, to between 64 B and 32 kB. */
struct string {
    char *text;
    size_t length, goal;
};

static void string_append(struct string *string, size_t count)
{
    string->text = checked(realloc(string->text, string->length + count));
    memset(string->text + string->length, (int)count, count);
    string->length += count;
}

static uint64_t string_drop(struct string *string)
{
    uint64_t sum = string->text ? string->length + (size_t)string->text[string->length / 2] : 0;
    free(string->text);
    *string = (struct string){0};
    return sum;
}

uint64_t strings(struct worker worker)
{
    struct string open[64] = {0};
    uint64_t random = 5 + worker.index;
    uint64_t sum = 0;
    for (size_t left = share_of(worker, 4000000); left > 0; left--) {
        struct string *string = &open[random_below(&random, COUNT_OF(open))];
        if (string->length >= string->goal) {
            sum += string_drop(string);
            string->goal = (size_t)64 << random_below(&random, 10);
        }
        string_append(string, 1 + random_below(&random, 80));
    }
    for (size_t i = 0; i < COUNT_OF(open); i++)
        sum += string_drop(&open[i]);
    return sum;
}
