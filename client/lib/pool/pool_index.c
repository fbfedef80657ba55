#include "client/lib/pool/pool_index.h"

#include <stdlib.h>

static size_t page_of(const struct pool_index *index, uint64_t address)
{
    return (address - index->base) >> index->page_shift;
}

bool pool_index_init(struct pool_index *index, uint64_t slab_address, uint64_t slab_size,
                     unsigned page_shift)
{
    size_t pages = ((slab_size - 1) >> page_shift) + 1;
    index->base = slab_address;
    index->page_shift = page_shift;
    index->lowest = calloc(pages, sizeof *index->lowest);
    index->occupied = calloc(pages / 64 + 1, sizeof *index->occupied);
    return index->lowest && index->occupied;
}

void pool_index_fini(struct pool_index *index)
{
    free(index->lowest);
    free(index->occupied);
}

void pool_index_add(struct pool_index *index, struct pool_span *span)
{
    size_t page = page_of(index, span->address);
    if (span->below && page_of(index, span->below->address) == page)
        return;
    index->lowest[page] = span;
    index->occupied[page / 64] |= 1ULL << page % 64;
}

void pool_index_remove(struct pool_index *index, const struct pool_span *span)
{
    size_t page = page_of(index, span->address);
    if (page_of(index, span->below->address) == page)
        return;
    if (span->above && page_of(index, span->above->address) == page) {
        index->lowest[page] = span->above;
    } else {
        index->lowest[page] = NULL;
        index->occupied[page / 64] &= ~(1ULL << page % 64);
    }
}

struct pool_span *pool_index_find(const struct pool_index *index, uint64_t address)
{
    size_t page = page_of(index, address);
    size_t word = page / 64;
    uint64_t bits = index->occupied[word] & (UINT64_MAX >> (63 - page % 64));
    while (!bits)
        bits = index->occupied[--word];

    struct pool_span *span = index->lowest[word * 64 + 63 - (size_t)__builtin_clzll(bits)];
    if (span->address > address)
        return span->below;
    while (address - span->address >= span->size)
        span = span->above;
    return span;
}
