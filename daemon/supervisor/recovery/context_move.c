#include "daemon/supervisor/recovery/context_move.h"

#include "daemon/supervisor/memory/context_slabs.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/modules/module_restore.h"

/*
 * A context with a request under way stays, since the request may give it an old worker's resource.
 */
bool context_can_move(const struct context *context)
{
    for (size_t i = 0; i < context->slabs.count; i++) {
        if (!slab_outlives_process(context_slab_at(context, i)))
            return false;
    }
    return !context->closed && context->refs == 1;
}

static bool make_replicas(struct context *context, struct worker *to, struct failure *failure)
{
    for (size_t i = 0; i < context->slabs.count; i++) {
        struct hold *hold = context->slabs.entries[i].value;
        if (!(hold->replica = slab_replicate(hold->resource, to, failure)))
            return false;
    }
    for (size_t i = 0; i < context->modules.count; i++) {
        struct hold *hold = context->modules.entries[i].value;
        if (!(hold->replica = module_replicate(hold->resource, to, failure)))
            return false;
    }
    return map_insert(&to->contexts, context->id, context) || fail_no_memory(failure);
}

bool context_move(struct context *context, struct worker *to, struct failure *failure)
{
    bool ok = make_replicas(context, to, failure);
    for (size_t i = 0; i < context->slabs.count; i++) {
        struct hold *hold = context->slabs.entries[i].value;
        if (hold->replica)
            slab_drop(ok ? hold->resource : hold->replica);
        hold->resource = ok ? hold->replica : hold->resource;
        hold->replica = NULL;
    }
    for (size_t i = 0; i < context->modules.count; i++) {
        struct hold *hold = context->modules.entries[i].value;
        if (hold->replica)
            module_drop(ok ? hold->resource : hold->replica);
        hold->resource = ok ? hold->replica : hold->resource;
        hold->replica = NULL;
    }
    if (ok) {
        map_remove(&context->worker->contexts, context->id);
        context->worker = to;
    }
    return ok;
}
