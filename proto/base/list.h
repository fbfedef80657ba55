/* An intrusive, circular, doubly linked list. A node that is in no list points to itself. */
#pragma once

#include <stdbool.h>

#include "proto/base/util.h"

struct list {
    struct list *previous;
    struct list *next;
};

static inline void list_init(struct list *node)
{
    node->previous = node->next = node;
}

static inline bool list_is_empty(const struct list *list)
{
    return list->next == list;
}

static inline void list_append(struct list *list, struct list *node)
{
    node->previous = list->previous;
    node->next = list;
    list->previous->next = node;
    list->previous = node;
}

/* Takes a node out of its list. It is harmless for a node that is in none. */
static inline void list_remove(struct list *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    list_init(node);
}

/* Removes and returns the first node of a list that is not empty. */
static inline struct list *list_shift(struct list *list)
{
    struct list *node = list->next;
    list->next = node->next;
    node->next->previous = list;
    list_init(node);
    return node;
}

/* Moves every node of `from` to the end of `to`. */
static inline void list_move_all(struct list *to, struct list *from)
{
    while (!list_is_empty(from))
        list_append(to, list_shift(from));
}

static inline size_t list_length(const struct list *list)
{
    size_t length = 0;
    for (const struct list *node = list->next; node != list; node = node->next)
        length++;
    return length;
}

/* Loops over the list, declaring `item`. The body may remove or free `item`, but no other node. */
// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` form a declaration
#define list_for_each(item, list, type, member)                               \
    for (type *item = CONTAINER_OF((list)->next, type, member), *item##_next; \
         &item->member != (list) &&                                           \
         (item##_next = CONTAINER_OF(item->member.next, type, member), true); \
         item = item##_next)
// NOLINTEND(bugprone-macro-parentheses)
