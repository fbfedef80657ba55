#include "client/lib/memory/retire.h"

#include "client/lib/queue/queue.h"

void retire_watch_lane(xpud_context *context, struct lane *lane)
{
    if (lane_has_runaway(lane))
        list_append(&context->runaway_lanes, &lane_ref(lane)->node);
}

static void forget_lane(struct lane *lane)
{
    list_remove(&lane->node);
    lane_unref(lane);
}

void retire_forget_lanes(xpud_context *context)
{
    list_for_each (lane, &context->runaway_lanes, struct lane, node)
        forget_lane(lane);
}

static bool batch_is_unused(xpud_context *context)
{
    list_for_each (lane, &context->runaway_lanes, struct lane, node) {
        if (lane_has_runaway(lane))
            return false;
        forget_lane(lane);
    }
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
    list_move_all(&context->batch, &context->retired);
    context->has_retired = false;
    context->has_batch = true;
}

static void release_batch(xpud_context *context)
{
    pool_release_batch(context->pool);
    while (!list_is_empty(&context->batch)) {
        struct retiree *retiree = CONTAINER_OF(list_shift(&context->batch), struct retiree, node);
        retiree->release(retiree);
    }
    context->has_batch = false;
    context->released_batches++;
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

static void note_retired(xpud_context *context)
{
    context->has_retired = true;
    retire_collect(context);
}

bool retire_block(xpud_context *context, uint64_t address)
{
    if (!pool_retire(context->pool, address))
        return false;
    note_retired(context);
    trimmer_note_work(context);
    return true;
}

void retire_object(xpud_context *context, struct retiree *retiree,
                   void (*release)(struct retiree *retiree))
{
    retiree->release = release;
    list_append(&context->retired, &retiree->node);
    note_retired(context);
    if (context->has_batch)
        trimmer_note_work(context);
}
