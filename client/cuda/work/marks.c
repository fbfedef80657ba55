#include "client/cuda/work/marks.h"

#include "client/cuda/driver/driver.h"
#include "proto/base/util.h"

/* A mark costs a third of a launch. */
#define MAX_DISTANCE 16

/* After a shorter wait than the first, the distance grows. After a longer than the second, it
 * falls. */
#define SHORT_WAIT_NS (500 * NS_PER_US)
#define LONG_WAIT_NS (2 * NS_PER_MS)

/* A job that takes this long is not put behind another, where it would double the overrun. */
#define LONG_JOB_NS (10 * NS_PER_MS)

/* The jobs that are waited for may themselves be waiting for what the thread does next. */
#define PATIENCE_NS (100 * NS_PER_MS)

#define LEAST_SLEEP_NS (10 * NS_PER_US)
#define SLEEP_DIVISOR 32

void marks_init(struct marks *marks)
{
    *marks = (struct marks){.lock = PTHREAD_MUTEX_INITIALIZER, .distance = 1};
}

void marks_fini(struct marks *marks)
{
    int mode = driver_relax();
    for (size_t i = 0; i < LENGTH(marks->events); i++) {
        if (marks->events[i])
            driver.cuEventDestroy_v2(marks->events[i]);
    }
    driver_restore_mode(mode);
}

static struct cu_event **older_event(struct marks *marks)
{
    return &marks->events[marks->newest == marks->events[0] && marks->events[0]];
}

static void set_mark(struct marks *marks, struct cu_context *context, struct cu_stream *stream)
{
    struct cu_event **event = older_event(marks);
    if (!*event && driver.cuCtxPushCurrent_v2(context) == CU_OK) {
        if (driver.cuEventCreate(event, CU_EVENT_UNTIMED) != CU_OK)
            *event = NULL;
        driver.cuCtxPopCurrent_v2(&context);
    }
    if (*event && driver.cuEventRecord(*event, stream) == CU_OK)
        marks->newest = *event;
    marks->unmarked = 0;
    marks->must_wait = true;
}

void marks_add_launch(struct marks *marks, struct cu_context *context, struct cu_stream *stream,
                      bool always)
{
    pthread_mutex_lock(&marks->lock);
    if (++marks->unmarked >= marks->distance || always)
        set_mark(marks, context, stream);
    pthread_mutex_unlock(&marks->lock);
}

/* Returns how long it waited. */
static uint64_t await_event(struct cu_event *event)
{
    const uint64_t start_ns = monotonic_ns();
    uint64_t waited_ns = 0;
    int mode = driver_relax();
    while (waited_ns < PATIENCE_NS && driver.cuEventQuery(event) == CU_NOT_READY) {
        const struct timespec pause =
            timespec_from_ns(MAX(waited_ns / SLEEP_DIVISOR, LEAST_SLEEP_NS));
        nanosleep(&pause, NULL);
        waited_ns = monotonic_ns() - start_ns;
    }
    driver_restore_mode(mode);
    return waited_ns;
}

static void adapt(struct marks *marks, uint64_t waited_ns)
{
    marks->has_long_jobs = waited_ns >= LONG_JOB_NS * marks->distance;
    if (waited_ns < SHORT_WAIT_NS)
        marks->distance = MIN(marks->distance + 1, MAX_DISTANCE);
    else if (waited_ns > LONG_WAIT_NS)
        marks->distance = (unsigned)MAX(marks->distance * (LONG_WAIT_NS / 2) / waited_ns, 1);
}

void marks_wait(struct marks *marks)
{
    pthread_mutex_lock(&marks->lock);
    struct cu_event *event = marks->has_long_jobs ? marks->newest : *older_event(marks);
    bool must_wait = marks->must_wait && event;
    marks->must_wait = false;
    pthread_mutex_unlock(&marks->lock);
    if (!must_wait)
        return;
    uint64_t waited_ns = await_event(event);
    pthread_mutex_lock(&marks->lock);
    adapt(marks, waited_ns);
    pthread_mutex_unlock(&marks->lock);
}

bool marks_are_pending(const struct marks *marks)
{
    struct cu_event *newest = marks->newest;
    return newest && driver.cuEventQuery(newest) == CU_NOT_READY;
}
