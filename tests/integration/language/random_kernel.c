#include "tests/integration/language/random_kernel.h"

#include <stdbool.h>
#include <stdlib.h>

#include "proto/base/util.h"

/* Where a statement stands. */
struct place {
    enum uniformity flow; /* which items reach it together */
    bool is_last;         /* no barrier of the work-group follows, so a sub-group may return */
    int depth;
    int loops;
    enum uniformity counters[DEEPEST];
};

static uint32_t below(struct random_kernel *kernel, uint32_t limit)
{
    return (uint32_t)nrand48(kernel->random) / 16 % limit;
}

static enum uniformity between(struct random_kernel *kernel, enum uniformity low,
                               enum uniformity high)
{
    return low + below(kernel, high - low + 1);
}

static struct node *add(struct random_kernel *kernel, enum node_kind kind, uint32_t number)
{
    if (kernel->node_count == MOST_NODES)
        abort();
    struct node *node = &kernel->nodes[kernel->node_count++];
    *node = (struct node){.kind = kind, .number = number};
    return node;
}

/* Two variables are uniform across the group, two across a sub-group, and the rest are not. */
static uint32_t variable(struct random_kernel *kernel, enum uniformity uniformity)
{
    return 2 * uniformity + below(kernel, uniformity == PER_ITEM ? VARIABLES - 4 : 2);
}

static const struct node *leaf(struct random_kernel *kernel, const struct place *place,
                               enum uniformity most)
{
    static const enum node_kind ids[] = {GROUP_ID, SUB_GROUP_ID, LOCAL_ID};
    uint32_t choice = below(kernel, 6);
    if (choice == 0)
        return add(kernel, CONSTANT, below(kernel, 1U << below(kernel, 27)));
    if (choice == 1)
        return add(kernel, ids[most], 0);
    if (choice == 2 && place->loops) {
        uint32_t loop = below(kernel, place->loops);
        if (place->counters[loop] <= most)
            return add(kernel, LOOP_COUNTER, loop);
    }
    return add(kernel, VARIABLE, variable(kernel, choice == 3 ? between(kernel, 0, most) : most));
}

static const struct node *expression_within(struct random_kernel *kernel, const struct place *place,
                                            enum uniformity most, int levels)
{
    uint32_t choice = below(kernel, 4);
    if (levels == 0 || choice == 0)
        return leaf(kernel, place, most);
    bool reads_memory = choice == 1 && most == PER_ITEM;
    enum node_kind kind =
        reads_memory ? ELEMENT + below(kernel, 2) : PLUS + below(kernel, SMALLER - PLUS + 1);
    struct node *node = add(kernel, kind, below(kernel, 3));
    node->a = expression_within(kernel, place, most, levels - 1);
    if (!reads_memory)
        node->b = expression_within(kernel, place, most, levels - 1);
    return node;
}

static const struct node *expression(struct random_kernel *kernel, const struct place *place,
                                     enum uniformity most)
{
    return expression_within(kernel, place, most, 2);
}

static struct node *block(struct random_kernel *kernel, const struct place *place, uint32_t length);

static struct node *branch_or_loop(struct random_kernel *kernel, const struct place *place)
{
    struct place inner = *place;
    inner.depth++;
    if (inner.flow != PER_ITEM && below(kernel, 2))
        inner.flow += below(kernel, 4) ? 1 : PER_ITEM - inner.flow;
    struct node *node = add(kernel, below(kernel, 2) ? IF : LOOP, place->loops);
    node->a = expression(kernel, place, inner.flow);
    if (node->kind == LOOP)
        inner.counters[inner.loops++] = inner.flow;
    node->b = block(kernel, &inner, 1 + below(kernel, 3));
    node->c = node->kind == IF ? block(kernel, &inner, below(kernel, 3))
                               : expression(kernel, &inner, inner.flow);
    return node;
}

/* A statement for which the items of a sub-group or a work-group meet. */
static struct node *meeting(struct random_kernel *kernel, const struct place *place)
{
    bool whole_group = place->flow == ACROSS_GROUP && !place->is_last && below(kernel, 2);
    enum node_kind kind =
        whole_group ? GROUP_EXCHANGE + below(kernel, 3) : SHUFFLE + below(kernel, 5);
    enum uniformity result = kind == GROUP_ATOMIC_SUM                          ? ACROSS_GROUP
                             : kind == SUB_GROUP_SUM || kind == SUB_GROUP_VOTE ? ACROSS_SUB_GROUP
                                                                               : PER_ITEM;
    struct node *node = add(kernel, kind, variable(kernel, result));
    node->a = expression(kernel, place, PER_ITEM);
    node->b = expression(kernel, place, PER_ITEM);
    return node;
}

static struct node *statement(struct random_kernel *kernel, const struct place *place)
{
    uint32_t choice = below(kernel, 12);
    if (choice < 4 && place->depth < DEEPEST && kernel->node_count < MOST_NODES / 16)
        return branch_or_loop(kernel, place);
    if (choice < 8 && place->flow != PER_ITEM)
        return meeting(kernel, place);
    if (choice == 8 && place->is_last && place->flow != PER_ITEM) {
        struct node *node = add(kernel, RETURN_IF, 0);
        node->a = expression(kernel, place, ACROSS_SUB_GROUP);
        return node;
    }
    enum node_kind kind = ASSIGN + below(kernel, COUNT - ASSIGN + 1);
    enum uniformity most = kind == ASSIGN ? between(kernel, place->flow, PER_ITEM) : PER_ITEM;
    uint32_t number =
        kind == ASSIGN ? variable(kernel, most) : below(kernel, kind == COUNT ? COUNTERS : 3);
    struct node *node = add(kernel, kind, number);
    node->a = expression(kernel, place, most);
    node->b = expression(kernel, place, PER_ITEM);
    return node;
}

static struct node *block(struct random_kernel *kernel, const struct place *place, uint32_t length)
{
    if (length == 0)
        return NULL;
    struct node *first = statement(kernel, place);
    struct place rest = *place;
    rest.is_last |= place->depth == 0 && length <= 4;
    first->next = block(kernel, &rest, length - 1);
    return first;
}

void random_kernel_make(struct random_kernel *kernel, uint32_t seed)
{
    static const uint32_t shapes[][3] = {
        {64, 1, 1}, {MOST_ITEMS, 1, 1}, {41, 1, 1}, {7, 5, 1}, {4, 4, 3}, {16, 4, 1}, {3, 1, 1},
    };
    kernel->seed = seed;
    kernel->node_count = 0;
    kernel->random[0] = 0x330e;
    kernel->random[1] = (unsigned short)seed;
    kernel->random[2] = (unsigned short)(seed >> 16);
    kernel->sub_group_size = 8U << seed % 3;
    kernel->items = 1;
    for (int i = 0; i < 3; i++) {
        kernel->shape[i] = shapes[seed % LENGTH(shapes)][i];
        kernel->items *= kernel->shape[i];
    }
    kernel->body = block(kernel, &(struct place){.flow = ACROSS_GROUP}, 10);
}
