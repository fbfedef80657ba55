#include "client/lib/job/transfer.h"

#include "client/lib/base/error.h"
#include "client/lib/memory/lease.h"
#include "client/lib/queue/submit.h"

Xpud__Copy transfer_describe_copy(void *destination, const void *source, size_t size)
{
    Xpud__Copy copy = XPUD__COPY__INIT;
    copy.destination = (uintptr_t)destination;
    copy.source = (uintptr_t)source;
    copy.size = size;
    return copy;
}

Xpud__Fill transfer_describe_fill(void *destination, const void *pattern, size_t pattern_size,
                                  size_t size)
{
    Xpud__Fill fill = XPUD__FILL__INIT;
    fill.destination = (uintptr_t)destination;
    fill.size = size;
    fill.pattern = (ProtobufCBinaryData){pattern_size, (uint8_t *)pattern};
    return fill;
}

/*
 * Refuses a write to memory that was allocated with device_read_only. CUDA enforces that option, so
 * it is enforced on every device. The allocator's lock is held.
 */
static bool check_writable(const xpud_context *context, uint64_t address, struct failure *failure)
{
    struct pool_block block;
    return !allocator_find_block(&context->allocator, address, &block) ||
           block.heap != HEAP_SHARED_READ_ONLY ||
           fail(failure, BAD_POINTER, "the destination was allocated as read-only to the device");
}

bool transfer_check_copy(const xpud_context *context, const Xpud__Copy *copy,
                         struct failure *failure)
{
    return job_check_copy(&context->allocator.scope, copy, failure) &&
           check_writable(context, copy->destination, failure);
}

bool transfer_check_fill(const xpud_context *context, const Xpud__Fill *fill,
                         struct failure *failure)
{
    return job_check_fill(&context->allocator.scope, fill, failure) &&
           check_writable(context, fill->destination, failure);
}

static bool check_and_submit(xpud_queue *queue, Xpud__Job *job, xpud_event *event,
                             struct failure *failure)
{
    xpud_context *context = queue->context;
    if (!allocator_lock(&context->allocator, failure))
        return false;
    bool ok = job->body_case == XPUD__JOB__BODY_COPY
                  ? transfer_check_copy(context, job->copy, failure)
                  : transfer_check_fill(context, job->fill, failure);
    allocator_unlock(&context->allocator);
    return ok && queue_submit(queue, job, event, failure);
}

bool transfer_copy(xpud_queue *queue, const struct region *region, xpud_event *event,
                   struct failure *failure)
{
    Xpud__Region storage;
    Xpud__Copy copy = region_to_copy(region, &storage);
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_COPY;
    job.copy = &copy;
    return check_and_submit(queue, &job, event, failure);
}

xpud_status xpud_fill(xpud_queue *queue, void *destination, const void *pattern,
                      size_t pattern_size, size_t size, xpud_event *event)
{
    if (event)
        *event = (xpud_event){0};
    if (!queue || !pattern)
        return error_null();
    Xpud__Fill fill = transfer_describe_fill(destination, pattern, pattern_size, size);
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_FILL;
    job.fill = &fill;
    struct failure failure;
    return error_unless(check_and_submit(queue, &job, event, &failure), &failure);
}
