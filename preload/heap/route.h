/*
 * Sending the allocations of busy call sites to arenas of their own.
 *
 * Everything starts in the common arena.  As one of its lanes grows, the calls that make it
 * grow are sampled, and a site that is sampled often gets a route: a copy of its frames in a
 * small tree that belongs to that lane, ending at the site's own lane.  A walk gives up at the
 * first frame that is on no route, so rare sites cost little and stay together.
 *
 * Placement matters only to memory that is new, and new memory costs page faults that dwarf a
 * walk.  So growth gives a size class fuel, each walk burns some, and a class that has run out
 * allocates straight from the common lane.
 *
 * All of this belongs to the heap's own thread.
 */
#ifndef MCXT_ROUTE_H
#define MCXT_ROUTE_H

#include "heap/lane.h"

struct route {
    uintptr_t pc;
    struct route *sibling; /* another frame that may stand in this one's place */
    struct route *caller;
    struct lane *lane; /* where the route ends; otherwise `step` leads on */
    struct frame_step step;
};

/* The rare ends of route_choose().  Both return the common lane. */
struct lane *route_forget(struct lane *common);
struct lane *route_sample(struct lane *common, uintptr_t pc, uintptr_t sp, uintptr_t fp);

/* The rules send every request of the class from this site to `lane`, which may be `common`. */
void route_offer_shortcut(struct lane *common, const struct site_node *site, struct lane *lane);

/* The lane has a new current block. */
void route_note_block(struct lane *lane, bool is_new);

/* The lane is about to fault in this much. */
void route_note_growth(struct lane *lane, size_t bytes);

/* For a cohort's member, whose growth is another lane's.  Needs no lock. */
void route_sustain(struct lane *member);

MCXT_FAST struct lane *route_follow(const struct route *route, struct frame frame)
{
    while (route) {
        if (route->pc != frame.pc) {
            route = route->sibling;
            continue;
        }
        if (route->lane)
            return route->lane;
        if (unlikely(!frame_step_out(&frame, &route->step)))
            break;
        route = route->caller;
    }
    return NULL;
}

/* Where the rules send a call, if there is a shortcut: in half the time of looking them up. */
MCXT_FAST struct lane *route_shortcut(struct lane *common, struct frame frame)
{
    if (unlikely(common->epoch != atomic_load_explicit(&site_epoch, memory_order_relaxed)))
        route_forget(common);
    return route_follow(common->shortcuts, frame);
}

/* The lane for a call from `frame` that the common lane would otherwise serve. */
MCXT_FAST struct lane *route_choose(struct lane *common, struct frame frame)
{
    if (common->fuel == 0)
        return common;
    common->fuel--;
    if (unlikely(common->epoch != atomic_load_explicit(&site_epoch, memory_order_relaxed)))
        return route_forget(common);
    struct lane *lane = route_follow(common->routes, frame);
    if (lane)
        return lane;
    const struct block *block = common->context.current;
    if (unlikely(block && block_live(block) >= common->sample_at))
        return route_sample(common, frame.pc, frame.sp, frame.fp);
    return common;
}

#endif
