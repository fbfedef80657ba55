#include "client/lib/retire.h"

#include "client/lib/module.h"
#include "client/lib/queue.h"

static bool batch_is_unused(const xpud_context *context)
{
    list_for_each (queue, &context->queues, xpud_queue, node) {
        if (!queue_has_passed(queue, queue->batch_sequence))
            return false;
    }
    return true;
}

static void seal_batch(xpud_context *context)
{
    list_for_each (queue, &context->queues, xpud_queue, node)
        queue->batch_sequence = atomic_load(&queue->submitted);
    pool_seal_batch(context->pool);
    list_move_all(&context->batch_modules, &context->retired_modules);
    context->has_retired = false;
    context->has_batch = true;
}

static void release_batch(xpud_context *context)
{
    pool_release_batch(context->pool);
    while (!list_is_empty(&context->batch_modules))
        module_free(CONTAINER_OF(list_shift(&context->batch_modules), xpud_module, node));
    context->has_batch = false;
}

bool retire_collect(xpud_context *context)
{
    while (context->has_batch || context->has_retired) {
        if (!context->has_batch)
            seal_batch(context);
        if (!batch_is_unused(context))
            return false;
        release_batch(context);
    }
    return true;
}

bool retire_block(xpud_context *context, uint64_t address)
{
    if (!pool_retire(context->pool, address))
        return false;
    context->has_retired = true;
    retire_collect(context);
    return true;
}

void retire_module(xpud_context *context, xpud_module *module)
{
    list_append(&context->retired_modules, &module->node);
    context->has_retired = true;
    retire_collect(context);
}
