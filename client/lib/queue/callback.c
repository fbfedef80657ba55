/* xpud_host_task: a host task that calls a function of the program's. */
#include <stdlib.h>

#include "client/lib/base/error.h"
#include "client/lib/queue/submit.h"

struct callback_task {
    struct host_task task;
    xpud_host_fn *function;
    void *data;
};

static bool call_function(struct host_task *task, const struct failure *why_cancelled)
{
    const struct callback_task *callback = CONTAINER_OF(task, struct callback_task, task);
    return callback->function(callback->data, error_unless(!why_cancelled, why_cancelled)) ==
           XPUD_OK;
}

xpud_status xpud_host_task(xpud_queue *queue, xpud_host_fn *function, void *data, xpud_event *event)
{
    if (event)
        *event = (xpud_event){0};
    if (!queue || !function)
        return error_null();
    struct failure failure;
    struct callback_task *callback = malloc(sizeof *callback);
    if (callback)
        *callback = (struct callback_task){{.run = call_function}, function, data};
    return error_unless(queue_submit_task(queue, (struct host_task *)callback, event, &failure),
                        &failure);
}
