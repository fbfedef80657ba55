#include "daemon/supervisor/memory/context_slabs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/supervisor/memory/buffer.h"

static void release_slab(struct context *context, struct hold *hold)
{
    struct slab *slab = hold->resource;
    context->slab_bytes -= slab->spec.size;
    buffer_remove_made_by(context, slab, NULL);
    slab_drop(slab);
    free(hold);
}

bool context_add_slab(struct context *context, struct slab *slab, struct failure *failure)
{
    struct hold *hold = context_add_hold(context, &context->slabs, slab->address,
                                         LIMIT_CONTEXT_SLABS, "slabs", failure);
    if (hold && hold->count == 1) {
        hold->resource = slab;
        context->slab_bytes += slab->spec.size;
    } else {
        slab_drop(slab);
    }
    return hold != NULL;
}

struct slab *context_find_slab(const struct context *context, uint64_t address,
                               struct failure *failure)
{
    const struct hold *hold = map_find(&context->slabs, address);
    if (!hold)
        fail(failure, BAD_POINTER, "this context has no slab at 0x%" PRIx64, address);
    return hold ? hold->resource : NULL;
}

bool context_remove_slab(struct context *context, uint64_t address, struct failure *failure)
{
    const struct slab *slab = context_find_slab(context, address, failure);
    if (!slab)
        return false;
    struct hold *hold = map_find(&context->slabs, address);
    if (--hold->count == 0) {
        map_remove(&context->slabs, address);
        context_send_revoke(context, slab->id);
        release_slab(context, hold);
    }
    return true;
}

bool context_check_intact(const struct context *context, struct failure *failure)
{
    for (size_t i = 0; i < context->slabs.count; i++) {
        if (context_slab_at(context, i)->lost)
            return fail(failure, MEMORY_LOST,
                        "this context's device memory did not survive a fault; open a new one");
    }
    return true;
}

void context_release_slabs(struct context *context, bool still_mapped)
{
    for (struct hold *hold; (hold = map_remove_last(&context->slabs));) {
        slab_origin(hold->resource)->single_use |= still_mapped;
        release_slab(context, hold);
    }
    map_fini(&context->slabs);
}

struct slab *context_slab_at(const struct context *context, size_t index)
{
    const struct hold *hold = context->slabs.entries[index].value;
    return hold->resource;
}
