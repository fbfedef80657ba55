/* Conventions that many Level Zero calls share. */
#pragma once

#include <level_zero/ze_ddi.h>
#include <stdbool.h>

/* The structure of that type in a pNext chain, or NULL. */
static inline void *api_find_extension(const void *next, uint32_t type)
{
    const ze_base_desc_t *link = next;
    while (link && (uint32_t)link->stype != type)
        link = link->pNext;
    return (void *)link;
}

/* For calls that list things: updates `*count`, and returns how many items to write. */
static inline uint32_t api_list(uint32_t available, uint32_t *count, const void *items)
{
    bool only_counting = *count == 0 || !items;
    if (only_counting || *count > available)
        *count = available;
    return only_counting ? 0 : *count;
}
