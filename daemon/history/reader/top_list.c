#include "daemon/history/reader/top_list.h"

#include <stdlib.h>

bool top_list_init(struct top_list *list, size_t capacity)
{
    *list = (struct top_list){calloc(capacity, sizeof *list->entries), 0, capacity};
    return list->entries != NULL;
}

void top_list_fini(struct top_list *list)
{
    free(list->entries);
    *list = (struct top_list){0};
}

/* Puts `entry` into a heap in place of its smallest. */
static void replace_smallest(struct top_entry *heap, size_t count, struct top_entry entry)
{
    size_t place = 0;
    for (size_t child = 1; child < count; place = child, child = 2 * child + 1) {
        child += child + 1 < count && top_entry_is_less(heap[child + 1], heap[child]);
        if (!top_entry_is_less(heap[child], entry))
            break;
        heap[place] = heap[child];
    }
    heap[place] = entry;
}

void top_list_offer(struct top_list *list, struct top_entry entry)
{
    struct top_entry *heap = list->entries;
    if (list->count == list->capacity) {
        if (top_entry_is_less(heap[0], entry))
            replace_smallest(heap, list->count, entry);
        return;
    }
    size_t place = list->count++;
    for (; place > 0 && top_entry_is_less(entry, heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = entry;
}

void top_list_sort(struct top_list *list)
{
    for (size_t left = list->count; left > 1; left--) {
        struct top_entry smallest = list->entries[0];
        replace_smallest(list->entries, left - 1, list->entries[left - 1]);
        list->entries[left - 1] = smallest;
    }
}
