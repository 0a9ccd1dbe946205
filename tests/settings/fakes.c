#include "fakes.h"

#include "foreign/jemalloc.h"
#include "site/symbols.h"

#define FUNCTION_BYTES 0x100

bool fake_has_jemalloc = true;

static const struct module library = {.path = "/usr/lib/libxml2.so.2",
                                      .name = "libxml2.so.2",
                                      .build_id = "ab12",
                                      .identity = 0xab12};
static const struct module program = {
    .path = "/srv/\"a\"/server", .name = "server", .build_id = ""};

const struct site_frames fake_site = {
    .id = UINT64_C(0x00c0ffee12345678),
    .depth = SITE_DEPTH,
    .frames = {{&library, 0x100}, {&library, 0x200}, {&program, 0x300}, {&program, 0x400}},
};

bool jemalloc_is_built_in(void)
{
    return fake_has_jemalloc;
}

bool symbols_visit(const struct module *module, uintptr_t offset, symbol_visitor *visit,
                   void *argument)
{
    (void)module;
    switch (offset / FUNCTION_BYTES) {
    case 0:
        return visit("parse_request", argument);
    case 1:
        return visit("space::load", argument) || visit("_ZN5space4loadEv", argument);
    case 2:
        return visit("odd\"\\\033\xff", argument);
    default:
        return false;
    }
}
