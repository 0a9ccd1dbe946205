/* A circular list through its members.  A zeroed head is an empty ring. */
#ifndef MCXT_RING_H
#define MCXT_RING_H

#include "compiler.h"

struct ring {
    struct ring *next;
    struct ring *previous;
};

/* The member that was appended first, or NULL. */
static inline struct ring *ring_oldest(const struct ring *head)
{
    return head->next == head ? NULL : head->next;
}

static inline struct ring *ring_newest(const struct ring *head)
{
    return head->previous == head ? NULL : head->previous;
}

/* The member appended just before `member`, or NULL. */
static inline struct ring *ring_older(const struct ring *head, const struct ring *member)
{
    return member->previous == head ? NULL : member->previous;
}

static inline void ring_append(struct ring *head, struct ring *member)
{
    member->next = head;
    member->previous = head->previous ? head->previous : head;
    member->previous->next = member;
    head->previous = member;
}

/* Does nothing to a member that is zeroed, or was removed already. */
static inline void ring_remove(struct ring *member)
{
    if (!member->next)
        return;
    member->next->previous = member->previous;
    member->previous->next = member->next;
    *member = (struct ring){0};
}

#endif
