/* A C++ program with the standard operators. */
#include <new>

#include "cases.h"

struct CacheEmpty : std::bad_alloc {
};

static size_t too_much = SIZE_MAX / 4;
static int handler_calls;

template <typename Exception, typename Body> static bool throws(Body body)
{
    try {
        void *volatile object = body(); /* gcc 10 drops an allocation whose result is unused */
        (void)object;
    } catch (const Exception &) {
        return true;
    }
    return false;
}

CASE(failed_new_calls_the_handler_and_throws, ALWAYS)
{
    auto plain = [] { return operator new(too_much); };
    auto over_aligned = [] { return operator new[](too_much, std::align_val_t(256)); };
    require(throws<std::bad_alloc>(plain) && throws<std::bad_alloc>(over_aligned));

    std::set_new_handler([] {
        if (++handler_calls % 3 == 0)
            throw CacheEmpty();
    });
    require(throws<CacheEmpty>(plain) && throws<CacheEmpty>(over_aligned));
    require(!operator new(too_much, std::nothrow) && handler_calls == 9);
}

CASE(over_aligned_new, ALWAYS)
{
    for (size_t alignment = 32; alignment <= MIB; alignment *= 2) {
        void *object = operator new(100, std::align_val_t(alignment));
        require(is_aligned(object, alignment));
        operator delete(object, std::align_val_t(alignment));
    }
}
