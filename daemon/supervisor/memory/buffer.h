/* Named buffers: a tenant's names for slabs. A name holds its slab, as a context does. */
#pragma once

#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/context.h"

struct buffer {
    struct list link;
    struct slab *slab;
    uint64_t size;
    const struct context *maker; /* NULL if it stays until it is removed */
    int64_t published_ns;
    char name[];
};

bool buffer_publish(struct slab *slab, const char *name, uint64_t size, const struct context *maker,
                    struct failure *failure);
struct buffer *buffer_find(struct tenant *tenant, const char *name, struct failure *failure);
void buffer_remove(struct buffer *buffer);

/* For a context that has let go of a slab. */
void buffer_remove_made_by(const struct context *maker, struct slab *slab);

/* For a daemon that is stopping. */
void buffer_remove_all(struct tenant_table *tenants);
