#include "client/lib/pool/pool_bins.h"

#define CLASS_BITS 3

/* How many spans of each size class the first search tries, and how many the second one does. */
#define QUICK_TRIES 1
#define THOROUGH_TRIES 32

static unsigned bin_of(uint64_t size)
{
    uint64_t units = size / SPAN_UNIT_BYTES;
    unsigned shift = 63 - (unsigned)__builtin_clzll(units | 1U << CLASS_BITS) - CLASS_BITS;
    uint64_t bin = (shift << CLASS_BITS) + (units >> shift);
    return (unsigned)MIN(bin, POOL_BINS - 1);
}

void pool_bins_insert(struct pool_bins *bins, struct pool_span *span)
{
    unsigned bin = bin_of(span->size);
    uint64_t bit = 1ULL << bin % 64;
    if (!(bins->occupied[bin / 64] & bit))
        list_init(&bins->lists[bin]);
    bins->occupied[bin / 64] |= bit;
    span->bin = (uint16_t)bin;
    /* Insert at the front, so that a repeated request finds the span that was just freed. */
    list_append(bins->lists[bin].next, &span->link);
}

void pool_bins_remove(struct pool_bins *bins, struct pool_span *span)
{
    if (list_is_empty(&span->link))
        return;
    list_remove(&span->link);
    if (list_is_empty(&bins->lists[span->bin]))
        bins->occupied[span->bin / 64] &= ~(1ULL << span->bin % 64);
}

/* Returns the first bin from `bin` on that holds a span, or POOL_BINS. */
static unsigned next_occupied(const struct pool_bins *bins, unsigned bin)
{
    while (bin < POOL_BINS) {
        uint64_t bits = bins->occupied[bin / 64] >> bin % 64;
        if (bits)
            return bin + (unsigned)__builtin_ctzll(bits);
        bin = (bin / 64 + 1) * 64;
    }
    return POOL_BINS;
}

/* The search is short, because any span of a class above size plus alignment has room. */
static inline struct pool_span *search_bins(struct pool_bins *bins, uint64_t size,
                                            uint64_t alignment, uint64_t most_bytes, unsigned tries)
{
    unsigned last = bin_of(most_bytes);
    for (unsigned bin = next_occupied(bins, bin_of(size)); bin <= last;
         bin = next_occupied(bins, bin + 1)) {
        struct list *node = bins->lists[bin].next;
        for (unsigned i = 0; i < tries && node != &bins->lists[bin]; i++, node = node->next) {
            struct pool_span *span = CONTAINER_OF(node, struct pool_span, link);
            uint64_t skipped = round_up(span->address, alignment) - span->address;
            if (skipped + size <= span->size && span->size <= most_bytes)
                return span;
        }
    }
    return NULL;
}

struct pool_span *pool_bins_find(struct pool_bins *bins, uint64_t size, uint64_t alignment,
                                 uint64_t most_bytes)
{
    struct pool_span *span = search_bins(bins, size, alignment, most_bytes, QUICK_TRIES);
    return span ? span : search_bins(bins, size, alignment, most_bytes, THOROUGH_TRIES);
}
