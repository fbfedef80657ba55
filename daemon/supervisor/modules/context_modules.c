#include "daemon/supervisor/modules/context_modules.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/supervisor/tenants/tenant.h"

static void release_module(struct context *context, struct hold *hold)
{
    context->client->tenant->usage[QUOTA_MODULES]--;
    module_drop(hold->resource);
    free(hold);
}

bool context_add_module(struct context *context, struct module *module, struct failure *failure)
{
    struct tenant *tenant = context->client->tenant;
    struct hold *hold = NULL;
    if (map_find(&context->modules, module->id) ||
        tenant_check_quota(tenant, QUOTA_MODULES, failure))
        hold = context_add_hold(context, &context->modules, module->id, LIMIT_CONTEXT_MODULES,
                                "modules", failure);
    if (hold && hold->count == 1) {
        hold->resource = module;
        tenant->usage[QUOTA_MODULES]++;
    } else {
        module_drop(module);
    }
    return hold != NULL;
}

struct module *context_find_module(const struct context *context, uint64_t id,
                                   struct failure *failure)
{
    const struct hold *hold = map_find(&context->modules, id);
    if (!hold)
        fail(failure, NOT_FOUND, "this context has no module %" PRIu64, id);
    return hold ? hold->resource : NULL;
}

bool context_remove_module(struct context *context, uint64_t id, struct failure *failure)
{
    if (!context_find_module(context, id, failure))
        return false;
    struct hold *hold = map_find(&context->modules, id);
    if (--hold->count == 0) {
        map_remove(&context->modules, id);
        context_send_revoke(context, id);
        release_module(context, hold);
    }
    return true;
}

void context_release_modules(struct context *context)
{
    for (struct hold *hold; (hold = map_remove_last(&context->modules));)
        release_module(context, hold);
    map_fini(&context->modules);
}
