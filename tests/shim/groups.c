#include "groups.h"

#include <stdlib.h>
#include <string.h>

#define GROUPS 40000
#define MEMBERS 5
#define SURVIVING_ONE_IN 50

typedef char *group[MEMBERS];

static const size_t sizes[MEMBERS] = {96, 64, 160, 208, 320};
static group tables[2][GROUPS];

#define DEFINE_MEMBER(member)                                                                      \
    static __attribute__((noinline)) char *new_member_##member(void)                               \
    {                                                                                              \
        char *block = malloc(sizes[member]);                                                       \
        if (!block)                                                                                \
            abort();                                                                               \
        return memset(block, 'a' + (member), sizes[member]);                                       \
    }

DEFINE_MEMBER(0)
DEFINE_MEMBER(1)
DEFINE_MEMBER(2)
DEFINE_MEMBER(3)
DEFINE_MEMBER(4)

static void free_members(char **members, int first)
{
    for (int i = first; i < MEMBERS; i++) {
        if (members[i] && (members[i][0] != 'a' + i || members[i][sizes[i] - 1] != 'a' + i))
            abort();
        free(members[i]);
        members[i] = NULL;
    }
}

void groups_prepare(void)
{
    memset(tables, 0, sizeof tables);
}

void groups_burst(enum survivors survivors)
{
    static char *(*const makers[MEMBERS])(void) = {new_member_0, new_member_1, new_member_2,
                                                   new_member_3, new_member_4};
    static unsigned bursts, seed = 1;
    bursts++;
    group *young = tables[bursts % 2], *old = tables[1 - bursts % 2];
    for (size_t i = 0; i < GROUPS; i++)
        for (int member = 0; member < MEMBERS; member++)
            young[i][member] = makers[member]();
    for (size_t i = 0; i < GROUPS; i++) {
        free_members(old[i], 0);
        if (survivors == FIRST_MEMBERS)
            free_members(young[i], 1);
        else if (rand_r(&seed) % SURVIVING_ONE_IN != 0)
            free_members(young[i], 0);
    }
}
