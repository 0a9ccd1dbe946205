/* The public calls that describe a tree for people. */
#include "fault.h"

/* A line deeper than this gives its depth as a number, so that its length is bounded. */
#define MAX_INDENT 40
#define COUNTED_LEVELS 64
#define NAME_ROOM 101
#define LINE_ROOM 512

struct dump {
    void (*take)(void *argument, const char *line);
    void *argument;
    size_t max_depth, max_children;
    size_t shown[COUNTED_LEVELS]; /* how many siblings have been printed at each level */
};

static void put_line(const struct dump *dump, size_t depth, const char *label,
                     const mcxt_usage *usage)
{
    char line[LINE_ROOM], level[32] = "";
    if (depth > MAX_INDENT)
        snprintf(level, sizeof level, "[%zu] ", depth);
    snprintf(line, sizeof line,
             "%*s%s%s: %zu bytes in %zu block%s; %zu free (%zu chunk%s); %zu used",
             2 * (int)min_size(depth, MAX_INDENT), "", level, label, usage->held_bytes,
             usage->blocks, usage->blocks == 1 ? "" : "s", usage->free_bytes, usage->free_chunks,
             usage->free_chunks == 1 ? "" : "s", usage->held_bytes - usage->free_bytes);
    dump->take(dump->argument, line);
}

static void put_context(const struct dump *dump, size_t depth, const mcxt_context *context)
{
    char name[NAME_ROOM], identifier[NAME_ROOM], label[2 * NAME_ROOM + 32];
    snprintf(label, sizeof label, "%s%s%s (%s)", fault_printable(name, sizeof name, context->name),
             context->identifier ? " " : "",
             fault_printable(identifier, sizeof identifier, context->identifier),
             context_methods(context)->name);
    mcxt_usage usage = MCXT_USAGE_INIT;
    mcxt_add_usage(context, &usage);
    put_line(dump, depth, label, &usage);
}

static void put_sum(const struct dump *dump, size_t depth, const char *before, const char *after,
                    const mcxt_usage *usage)
{
    char label[64];
    snprintf(label, sizeof label, "%s%zu %scontext%s", before, usage->contexts, after,
             usage->contexts == 1 ? "" : "s");
    put_line(dump, depth, label, usage);
}

/* One line for a context and the siblings after it, with all that is below them. */
static void put_rest(const struct dump *dump, size_t depth, const mcxt_context *context)
{
    mcxt_usage usage = MCXT_USAGE_INIT;
    for (; context; context = context->next_sibling)
        mcxt_add_subtree_usage(context, &usage);
    put_sum(dump, depth, "", "more ", &usage);
}

/* Whether `max_children` siblings came before it.  Beyond COUNTED_LEVELS we count them anew. */
static bool is_past_limit(struct dump *dump, size_t depth, const mcxt_context *context)
{
    if (depth < COUNTED_LEVELS) {
        dump->shown[depth] = context == context->parent->first_child ? 0 : dump->shown[depth] + 1;
        return dump->shown[depth] >= dump->max_children;
    }
    if (dump->max_children == SIZE_MAX)
        return false;
    size_t earlier = 0;
    for (; context->link != &context->parent->first_child; earlier++)
        context = CONTAINER_OF(context->link, mcxt_context, next_sibling);
    return earlier >= dump->max_children;
}

void mcxt_dump_lines(const mcxt_context *top, void (*take)(void *argument, const char *line),
                     void *argument, size_t max_depth, size_t max_children)
{
    struct dump dump = {take, argument, max_depth, max_children, {0}};
    const mcxt_context *parent = top, *next = top->first_child;
    put_context(&dump, 0, top);
    for (size_t depth = 1; depth > 0;) {
        if (next && depth <= max_depth && !is_past_limit(&dump, depth, next)) {
            put_context(&dump, depth++, next);
            parent = next;
            next = next->first_child;
            continue;
        }
        if (next)
            put_rest(&dump, depth, next);
        next = parent->next_sibling;
        parent = parent->parent;
        depth--;
    }
    mcxt_usage total = MCXT_USAGE_INIT;
    mcxt_add_subtree_usage(top, &total);
    put_sum(&dump, 0, "total of ", "", &total);
}

static void write_line(void *stream, const char *line)
{
    fprintf(stream, "%s\n", line);
}

void mcxt_dump(const mcxt_context *context, FILE *stream, size_t max_depth, size_t max_children)
{
    mcxt_dump_lines(context, write_line, stream, max_depth, max_children);
}
