/* Stand-ins for the parts of the shim that settings and reports call. */
#ifndef TEST_SETTINGS_FAKES_H
#define TEST_SETTINGS_FAKES_H

#include "site/site_frames.h"

extern bool fake_has_jemalloc;

/*
 * parse_request and space::load (also _ZN5space4loadEv) in libxml2.so.2, then a function with an
 * unruly name and one with none in server.  Each return address is just past its function's end.
 */
extern const struct site_frames fake_site;

#endif
