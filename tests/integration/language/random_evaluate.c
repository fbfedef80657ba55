/* Runs a work-group in lockstep: each statement for all the items that reach it, and then the next.
 */
#include "tests/integration/language/random_kernel.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

struct item_state {
    uint32_t variables[VARIABLES];
    uint32_t loop_counters[DEEPEST];
    uint32_t array[ARRAY_LENGTH];
    uint32_t records[RECORDS][3];
    bool has_returned;
};

struct group_state {
    const struct random_kernel *kernel;
    uint32_t id;
    struct item_state items[MOST_ITEMS];
    uint32_t *counters;
};

struct item_set {
    bool has[MOST_ITEMS];
};

static const uint32_t field_masks[3] = {UINT8_MAX, UINT32_MAX, UINT16_MAX};

static uint32_t value(const struct group_state *group, uint32_t id, const struct node *node)
{
    const struct item_state *item = &group->items[id];
    uint32_t a = node->a ? value(group, id, node->a) : 0;
    uint32_t b = node->b ? value(group, id, node->b) : 0;
    switch (node->kind) {
    case CONSTANT:
        return node->number;
    case VARIABLE:
        return item->variables[node->number];
    case LOOP_COUNTER:
        return item->loop_counters[node->number];
    case GROUP_ID:
        return group->id;
    case SUB_GROUP_ID:
        return id / group->kernel->sub_group_size;
    case LOCAL_ID:
        return id;
    case ELEMENT:
        return item->array[a % ARRAY_LENGTH];
    case FIELD:
        return item->records[a % RECORDS][node->number];
    case PLUS:
        return a + b;
    case MINUS:
        return a - b;
    case TIMES:
        return a * b;
    case EXCLUSIVE_OR:
        return a ^ b;
    case ROTATED:
        return a << b % 32 | a >> -b % 32;
    case SMALLER:
        return MIN(a, b);
    default:
        abort();
    }
}

static void mix_into(uint32_t *to, const uint32_t *from)
{
    const uint32_t mixed[3] = {(from[0] + to[2]) & UINT8_MAX, from[1] ^ to[0], from[2]};
    memcpy(to, mixed, sizeof mixed);
}

static void count(uint32_t *counters, uint32_t which, uint32_t x)
{
    uint32_t old = counters[which];
    const uint32_t results[COUNTERS] = {old + x, old ^ x, MAX(old, x), old - x};
    counters[which] = results[which];
}

/* `a` has the first operand of each item that runs the statement, and `b` is this item's second. */
static void run_for_item(struct group_state *group, uint32_t id, const struct node *node,
                         const uint32_t *a, uint32_t b)
{
    struct item_state *item = &group->items[id];
    uint32_t *variable = &item->variables[node->number];
    uint32_t size = node->kind >= GROUP_EXCHANGE ? MOST_ITEMS : group->kernel->sub_group_size;
    uint32_t first = id / size * size;
    uint32_t end = MIN(first + size, group->kernel->items);
    bool any = false;
    switch (node->kind) {
    case ASSIGN:
        *variable = *variable * 3 + a[id];
        break;
    case SET_ELEMENT:
        item->array[a[id] % ARRAY_LENGTH] = b;
        break;
    case SET_FIELD:
        item->records[a[id] % RECORDS][node->number] = b & field_masks[node->number];
        break;
    case MIX_RECORDS:
        mix_into(item->records[a[id] % RECORDS], item->records[b % RECORDS]);
        break;
    case COUNT:
        count(group->counters, node->number, a[id]);
        break;
    case RETURN_IF:
        item->has_returned = (a[id] & 6) == 6;
        break;
    case SHUFFLE:
    case SUB_GROUP_EXCHANGE:
    case GROUP_EXCHANGE:
        *variable += a[first + b % (end - first)];
        break;
    case SUB_GROUP_VOTE:
        for (uint32_t i = first; i < end; i++)
            any |= a[i] % 16 == 0;
        *variable += any;
        break;
    default:
        if (node->kind == SUB_GROUP_SCAN || node->kind == GROUP_SCAN)
            end = id + 1;
        for (uint32_t i = first; i < end; i++)
            *variable += a[i];
    }
}

static void run_block(struct group_state *group, const struct node *node, struct item_set active);

static void run_if(struct group_state *group, const struct node *node, struct item_set active,
                   const uint32_t *condition)
{
    struct item_set others = active;
    for (uint32_t id = 0; id < MOST_ITEMS; id++)
        (condition[id] & 4 ? &others : &active)->has[id] = false;
    run_block(group, node->b, active);
    run_block(group, node->c, others);
}

static void run_loop(struct group_state *group, const struct node *node, struct item_set active,
                     const uint32_t *length)
{
    for (uint32_t round = 0; round < 3; round++) {
        for (uint32_t id = 0; id < MOST_ITEMS; id++) {
            active.has[id] &= round < length[id] % 4;
            if (active.has[id])
                group->items[id].loop_counters[node->number] = round;
        }
        run_block(group, node->b, active);
        for (uint32_t id = 0; id < MOST_ITEMS; id++)
            active.has[id] &= (value(group, id, node->c) & 6) != 6;
    }
}

static void run_block(struct group_state *group, const struct node *node, struct item_set active)
{
    for (; node; node = node->next) {
        uint32_t a[MOST_ITEMS];
        for (uint32_t id = 0; id < MOST_ITEMS; id++) {
            active.has[id] &= !group->items[id].has_returned;
            a[id] = value(group, id, node->a);
        }
        if (node->kind == IF) {
            run_if(group, node, active, a);
        } else if (node->kind == LOOP) {
            run_loop(group, node, active, a);
        } else {
            for (uint32_t id = 0; id < MOST_ITEMS; id++) {
                if (active.has[id])
                    run_for_item(group, id, node, a, node->b ? value(group, id, node->b) : 0);
            }
        }
    }
}

static void start_item(struct group_state *group, uint32_t id)
{
    struct item_state *item = &group->items[id];
    *item = (struct item_state){.array = {id, 1, 2}, .records = {{1, id, 3}}};
    for (uint32_t i = 0; i < VARIABLES; i++) {
        uint32_t varying = i < 2 ? 0 : i < 4 ? id / group->kernel->sub_group_size : id;
        item->variables[i] = (group->id * 5 + varying + i) * 0x9e3779b1U >> 7;
    }
}

static uint32_t add_to_hash(uint32_t hash, const uint32_t *words, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = hash * 31 + words[i];
    return hash;
}

static uint32_t hash_of(const struct item_state *item)
{
    uint32_t hash = add_to_hash(0, item->variables, VARIABLES);
    hash = add_to_hash(hash, item->array, ARRAY_LENGTH);
    for (int i = 0; i < RECORDS; i++)
        hash = add_to_hash(hash, item->records[i], 3);
    return hash;
}

void random_evaluate(const struct random_kernel *kernel, struct outcome *outcome)
{
    for (uint32_t number = 0; number < GROUPS; number++) {
        struct group_state group = {.kernel = kernel, .id = number, .counters = outcome->counters};
        struct item_set all = {0};
        for (uint32_t id = 0; id < kernel->items; id++) {
            all.has[id] = true;
            start_item(&group, id);
        }
        run_block(&group, kernel->body, all);
        for (uint32_t id = 0; id < kernel->items; id++)
            outcome->hashes[number * kernel->items + id] = hash_of(&group.items[id]);
    }
}
