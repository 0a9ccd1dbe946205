#include "check/check.h"
#include "release.h"
#include "resize.h"
void *check_allocate(const struct request *request) { return allocate_unchecked(request); }
void check_release(void *pointer) { release_unchecked(pointer, address_map_get(pointer)); }
void *check_resize(void *pointer, size_t size, struct frame frame) { (void)frame; return resize_foreign(pointer, size); }
size_t check_usable_size(void *pointer) { return usable_size_unchecked(pointer, address_map_get(pointer)); }
void check_before_fork(void) {}
void check_after_fork(bool in_child) { (void)in_child; }
void check_finish(void) {}
