/*
 * Moves blocks for a job. Moves end before the job is submitted, so it makes no difference which
 * queue runs it.
 */
#include <string.h>

#include "client/runtime/migration/contexts.h"
#include "client/runtime/migration/table.h"
#include "client/runtime/migration/touch.h"
#include "client/runtime/migration/uses.h"

/* Is called for each block that a job is given an address in. False stops the search. */
typedef bool block_visitor_fn(struct migration_job *job, struct migration_block *block);

static bool is_own(const struct migration_job *job, const struct migration_block *block)
{
    return block->owner->context == xpud_queue_context(job->queue);
}

static struct migration_block *block_of_range(const struct migration_range *range)
{
    return range->size > 0 ? table_find(range->start).block : NULL;
}

static bool visit_address(struct migration_job *job, const void *address, block_visitor_fn *visit)
{
    struct migration_block *block = table_find(address).block;
    return !block || !is_own(job, block) || visit(job, block);
}

/* Any word of a value may be a pointer, as in the struct that holds what a C++ lambda captures. */
static bool visit_argument(struct migration_job *job, const xpud_arg *arg, block_visitor_fn *visit)
{
    if (arg->kind == XPUD_ARG_POINTER)
        return visit_address(job, arg->value.pointer, visit);
    if (arg->kind == XPUD_ARG_LOCAL)
        return true;
    const uint8_t *bytes = arg->type == XPUD_TYPE_UNKNOWN ? arg->value.pointer : arg->value.scalar;
    for (size_t offset = 0; offset + sizeof(void *) <= arg->size; offset += sizeof(void *)) {
        const void *word;
        memcpy(&word, bytes + offset, sizeof word);
        if (!visit_address(job, word, visit))
            return false;
    }
    return true;
}

static bool visit_arguments(struct migration_job *job, block_visitor_fn *visit)
{
    for (size_t i = 0; i < job->access->arg_count; i++) {
        if (!visit_argument(job, &job->access->args[i], visit))
            return false;
    }
    return true;
}

/* ---- Waiting for the host ---- */

static bool can_take(UNUSED struct migration_job *job, struct migration_block *block)
{
    return (pthread_equal(block->toucher, pthread_self()) ||
            monotonic_ns() >= block->kept_until_ns) &&
           !uses_are_pending(&block->borrowers);
}

static bool can_move_all(struct migration_job *job, struct migration_context *record)
{
    for (size_t i = 0; i < LENGTH(job->access->ranges); i++) {
        struct migration_block *block = block_of_range(&job->access->ranges[i]);
        if (block &&
            (is_own(job, block) ? !can_take(job, block) : uses_are_pending(&block->writers)))
            return false;
    }
    if (!job->access->is_kernel)
        return true;
    list_for_each (block, &record->host_blocks, struct migration_block, host_node) {
        if (!can_take(job, block))
            return false;
    }
    return visit_arguments(job, can_take);
}

/* ---- Moving ---- */

static bool add_writer(struct migration_job *job, struct migration_block *block)
{
    return uses_add(&block->writers, job);
}

static xpud_status move_range(struct migration_job *job, const struct migration_range *range)
{
    struct migration_block *block = block_of_range(range);
    if (!block)
        return XPUD_OK;
    struct chunk_range chunks = block_chunks(block, range->start, range->size);
    if (!is_own(job, block))
        return uses_add(&block->borrowers, job)
                   ? block_move_to_host(block, chunks,
                                        range->is_written ? CHUNK_ON_HOST : CHUNK_ON_BOTH)
                   : XPUD_ERROR_OUT_OF_MEMORY;
    if (range->is_written && !add_writer(job, block))
        return XPUD_ERROR_OUT_OF_MEMORY;
    return block_move_to_device(block, chunks, range->is_written ? CHUNK_ON_DEVICE : CHUNK_ON_BOTH);
}

static xpud_status move_all(struct migration_job *job, struct migration_context *record)
{
    for (size_t i = 0; i < LENGTH(job->access->ranges); i++) {
        xpud_status status = move_range(job, &job->access->ranges[i]);
        if (status)
            return status;
    }
    if (!job->access->is_kernel)
        return XPUD_OK;
    list_for_each (block, &record->host_blocks, struct migration_block, host_node) {
        struct chunk_range whole = {0, block->chunk_count};
        xpud_status status = block_move_to_device(block, whole, CHUNK_ON_DEVICE);
        if (status)
            return status;
    }
    return visit_arguments(job, add_writer) ? XPUD_OK : XPUD_ERROR_OUT_OF_MEMORY;
}

/* The migration lock is held, but released while waiting. */
static xpud_status prepare_job(struct migration_job *job)
{
    struct migration_context *record = contexts_find_or_add(xpud_queue_context(job->queue));
    if (!record)
        return XPUD_ERROR_OUT_OF_MEMORY;
    if (job->is_behind_wait) {
        if (block_of_range(&job->access->ranges[0]) || block_of_range(&job->access->ranges[1]) ||
            (job->access->is_kernel && !list_is_empty(&record->blocks)))
            return XPUD_ERROR_NOT_READY;
        return !job->access->is_kernel || uses_add(&record->early_kernels, job)
                   ? XPUD_OK
                   : XPUD_ERROR_OUT_OF_MEMORY;
    }
    const struct timespec pause = timespec_from_ns(BLOCK_POLL_NS);
    while (!can_move_all(job, record)) {
        migration_unlock();
        nanosleep(&pause, NULL);
        migration_lock();
    }
    return move_all(job, record);
}

static bool concerns_migration(const struct migration_job *job)
{
    if (!job->access->is_kernel)
        return block_of_range(&job->access->ranges[0]) || block_of_range(&job->access->ranges[1]);
    return (job->is_behind_wait || !table_is_empty()) &&
           contexts_can_migrate(xpud_queue_context(job->queue));
}

xpud_status migration_begin_job(struct migration_job *job)
{
    job->is_tracked = concerns_migration(job);
    if (!job->is_tracked)
        return XPUD_OK;
    list_init(&job->uses);
    migration_lock();
    xpud_status status = prepare_job(job);
    migration_unlock();
    if (status)
        migration_end_job(job, (xpud_event){0});
    return status;
}

void migration_end_job(struct migration_job *job, xpud_event event)
{
    if (!job->is_tracked)
        return;
    job->is_tracked = false;
    migration_lock();
    uses_end_submission(job, event);
    migration_unlock();
}
