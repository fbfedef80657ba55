/* xpud_copy: tells plain memory from the context's, and takes the way that suits. */
#include "client/lib/error.h"
#include "client/lib/memory.h"
#include "client/lib/staging.h"
#include "client/lib/transfer.h"

static bool check_unless_plain(void *context, uint64_t address, uint64_t size,
                               struct failure *failure)
{
    return !memory_covers(context, address) || memory_check_range(context, address, size, failure);
}

/* It checks the whole of a staged copy, so that none stops half way. */
static bool classify(xpud_context *context, struct staged_copy *copy, struct failure *failure)
{
    Xpud__Copy whole = transfer_describe_copy(copy->destination, copy->source, copy->size);
    const struct job_scope scope = {context->scope.device, check_unless_plain, context};
    if (!context_lock(context, failure))
        return false;
    copy->plain_destination = !memory_covers(context, whole.destination);
    copy->plain_source = !memory_covers(context, whole.source);
    bool ok =
        !(copy->plain_destination || copy->plain_source) || job_check_copy(&scope, &whole, failure);
    context_unlock(context);
    return ok;
}

xpud_status xpud_copy(xpud_queue *queue, void *destination, const void *source, size_t size,
                      xpud_event *event)
{
    if (event)
        *event = (xpud_event){0};
    if (!queue)
        return error_null();
    struct failure failure;
    struct staged_copy copy = {.destination = destination, .source = source, .size = size};
    if (size > 0 && !classify(queue->context, &copy, &failure))
        return error_report(&failure);
    bool ok = copy.plain_destination || copy.plain_source
                  ? staging_copy(queue, &copy, event, &failure)
                  : transfer_copy(queue, destination, source, size, event, &failure);
    return error_unless(ok, &failure);
}
