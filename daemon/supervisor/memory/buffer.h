/* Named buffers: a tenant's names for slabs. A name holds its slab, as a context does. */
#pragma once

#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/context.h"

struct named_buffer {
    struct list link;
    struct slab *slab;
    uint64_t offset;
    uint64_t size;
    const struct context *maker; /* NULL if the name stays until it is removed */
    int64_t published_ns;
    char name[];
};

bool buffer_publish(struct slab *slab, const Xpud__PublishBuffer *publish,
                    const struct context *maker, struct failure *failure);
struct named_buffer *buffer_find(struct tenant *tenant, const char *name, struct failure *failure);
void buffer_remove(struct named_buffer *buffer);

/*
 * Removes the names that a context gave to a slab which it has now released. With an `offset` that
 * is not NULL, it has released only the buffer that starts there.
 */
void buffer_remove_made_by(const struct context *maker, struct slab *slab, const uint64_t *offset);

/* Removes every tenant's named buffers, at shutdown. */
void buffer_remove_all(struct tenant_table *tenants);
