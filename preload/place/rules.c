#include "place/rules.h"

#include <string.h>

#include "place/glob.h"
#include "site/bytes.h"
#include "site/symbols.h"

const char *const policy_names[POLICY_COUNT] = {
    [POLICY_AUTO] = "auto",     [POLICY_ASET] = "aset", [POLICY_GENERATION] = "generation",
    [POLICY_SLAB] = "slab",     [POLICY_BUMP] = "bump", [POLICY_JEMALLOC] = "jemalloc",
    [POLICY_SYSTEM] = "system",
};

const char *policy_name(enum policy policy)
{
    return policy_names[policy];
}

static bool name_matches(const char *name, void *glob)
{
    return glob_matches(glob, name);
}

static bool frame_matches(const struct frame_selector *selector, const struct site_frame *frame)
{
    if (frame->module == NULL)
        return false;
    if (!selector->is_function)
        return glob_matches(selector->glob, frame->module->name);
    /* After a call that never returns, the return address is in the next function. */
    return symbols_visit(frame->module, frame->offset - 1, name_matches, (void *)selector->glob);
}

static bool any_frame_matches(const struct frame_selector *selector, const struct site_frames *site)
{
    for (unsigned i = 0; i < site->depth; i++) {
        if (frame_matches(selector, &site->frames[i]))
            return true;
    }
    return false;
}

static bool all_match(const struct frame_selector *selector, bool functions,
                      const struct site_frames *site)
{
    for (; selector != NULL; selector = selector->next) {
        if (selector->is_function == functions && !any_frame_matches(selector, site))
            return false;
    }
    return true;
}

/*
 * A stored ID may come from a shim whose walk ended sooner than ours does.  If that was because it
 * could not read a module's headers, it knew the module by its name and not by its build ID.
 */
static bool answers_to_id(const struct site_frames *site, uint64_t wanted)
{
    uint64_t id = 0;
    for (const struct site_frame *frame = site->frames; frame < site->frames + site->depth;
         frame++) {
        const char *name = frame->module->name;
        uint64_t by_name =
            site_id_add(id, bytes_hash(bytes_of(name, strlen(name)), HASH_START), frame->offset);
        id = site_id_add(id, frame->module->identity, frame->offset);
        if (wanted == id || wanted == by_name)
            return true;
    }
    return wanted == site->id;
}

bool rule_matches_site(const struct rule *rule, const struct site_frames *site)
{
    if (rule->has_site_id && !answers_to_id(site, rule->site_id))
        return false;
    /* Functions come last, because their names have to be read from files. */
    return all_match(rule->frame_selectors, false, site) &&
           all_match(rule->frame_selectors, true, site);
}
