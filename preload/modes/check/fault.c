#include "modes/check/fault.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "site/symbols.h"

static bool print_function(const char *name, void *out)
{
    text_print(out, "%s ", name);
    return true;
}

static void print_site(struct text_writer *out, const struct site_node *node)
{
    struct site_frames site;
    site_describe(node, &site);
    if (site.depth == 0)
        return;
    text_print(out, ", allocated at site=%016" PRIx64, site.id);

    /* Names come from files, and a seccomp filter may kill the process for opening one. */
    text_flush(out);
    if (!gate_enter())
        return;
    lock_acquire(&site_lock);
    for (unsigned i = 0; i < site.depth; i++) {
        const struct site_frame *frame = &site.frames[i];
        text_print(out, i == 0 ? " in " : " < ");
        symbols_visit(frame->module, frame->offset - 1, print_function, out);
        text_print(out, "(%s+0x%" PRIxPTR ")", frame->module->name, frame->offset);
    }
    lock_release(&site_lock);
    gate_leave();
}

void fault_report(const char *fault, const void *pointer, const struct site_node *site)
{
    char line[512];
    struct text_writer out = {.buffer = line,
                              .capacity = sizeof line,
                              .descriptor = STDERR_FILENO,
                              .escape = TEXT_TERMINAL};
    text_print(&out, "mcxt: %s: %p", fault, pointer);
    if (site)
        print_site(&out, site);
    text_print(&out, "\n");
    text_flush(&out);
    abort();
}

void fault_report_write(const char *fault, const void *pointer, const struct site_node *site,
                        size_t offset, size_t size)
{
    char detailed[96];
    text_format(detailed, sizeof detailed, "%s (offset %zu, size %zu)", fault, offset, size);
    fault_report(detailed, pointer, site);
}

size_t fault_find_change(const char *pointer, size_t offset, uint8_t expected)
{
    while ((uint8_t)pointer[offset] == expected)
        offset++;
    return offset;
}
