/*
 * containers: documents made of the standard containers replace each other in a hash table.  All
 * memory comes through new and sized delete, which some allocators provide themselves.
 */
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "../random.h"
#include "patterns.h"

namespace
{

struct document {
    std::map<size_t, std::string> fields;
    std::vector<size_t> offsets;
    std::list<size_t> revisions;
};

/* Nothing is reserved, so the vector moves as it grows. */
std::shared_ptr<document> document_new(uint64_t *random)
{
    auto made = std::make_shared<document>();
    for (size_t left = 1 + random_below(random, 24); left > 0; left--) {
        size_t length = random_below(random, 120);
        made->fields[random_below(random, 64)].append(length, 'x');
        made->offsets.push_back(length);
        if (left % 4 == 0)
            made->revisions.push_back(left);
    }
    return made;
}

uint64_t document_sum(const document &read)
{
    return read.fields.begin()->second.size() + read.offsets.back() + read.revisions.size();
}

} // namespace

uint64_t containers(struct worker worker)
{
    std::unordered_map<size_t, std::shared_ptr<document>> store;
    size_t keys = share_of(worker, 8192);
    uint64_t random = 15 + worker.index;
    uint64_t sum = 0;
    for (size_t left = share_of(worker, 80000); left > 0; left--) {
        size_t key = random_below(&random, keys);
        if (auto old = store.extract(key))
            sum += document_sum(*old.mapped());
        store.emplace(key, document_new(&random));
    }
    return sum;
}
