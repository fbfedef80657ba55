/* The public functions that submit a signal or a wait for a counter. */
#include "client/lib/base/error.h"
#include "client/lib/context/counters.h"
#include "client/lib/queue/submit.h"

static xpud_status submit(xpud_queue *queue, Xpud__Job__BodyCase kind,
                          const xpud_counters *counters, uint32_t index, uint64_t value,
                          xpud_event *event)
{
    if (event)
        *event = (xpud_event){0};
    if (!queue || !counters)
        return error_null();
    struct failure failure;
    Xpud__Counter counter;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = kind;
    job.signal = &counter; /* the members of a oneof share their place */
    return error_unless(
        counters_describe(counters, queue->context, index, value, &counter, &failure) &&
            queue_submit(queue, &job, event, &failure),
        &failure);
}

xpud_status xpud_queue_signal(xpud_queue *queue, xpud_counters *counters, uint32_t index,
                              uint64_t value, xpud_event *event)
{
    return submit(queue, XPUD__JOB__BODY_SIGNAL, counters, index, value, event);
}

xpud_status xpud_queue_wait_for_counter(xpud_queue *queue, xpud_counters *counters, uint32_t index,
                                        uint64_t value, xpud_event *event)
{
    return submit(queue, XPUD__JOB__BODY_WAIT_COUNTER, counters, index, value, event);
}
