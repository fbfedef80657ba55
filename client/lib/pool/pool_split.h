/* Splits and coalesces spans, and keeps the records that this takes. */
#pragma once

#include "client/lib/pool/pool_state.h"

/*
 * Makes sure of the three records that one allocation may need: a new slab's span, and a free piece
 * on either side of the block.
 */
bool pool_span_reserve(struct pool *pool);

/* Takes a record that pool_span_reserve has made sure of, or gives one back. */
struct pool_span *pool_span_take(struct pool *pool);
void pool_span_recycle(struct pool *pool, struct pool_span *span);

/* Frees all records, none of which may be in use. */
void pool_span_free_records(struct pool *pool);

/* Makes a free span available, unless it is the unused end of a slab of the huge tier. */
void pool_span_add_to_bins(struct pool_span *span);
void pool_span_remove_from_bins(struct pool_span *span);

/* Cuts an aligned piece out of a free span, and returns it in no bin. The rest stays free. */
struct pool_span *pool_span_carve(struct pool *pool, struct pool_span *span, uint64_t size,
                                  uint64_t alignment);

/* Frees a span that is in no list. Returns the free span that it is now a part of. */
struct pool_span *pool_span_make_free(struct pool *pool, struct pool_span *span);
