#include "client/cuda/work/stream.h"

#include <stdlib.h>

#include "client/cuda/driver/driver.h"
#include "client/cuda/session/context.h"
#include "client/cuda/work/capture.h"
#include "proto/base/map.h"

pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;

static struct map streams;
static struct list busy_lists[MAX_ORDINALS]; /* each in the order of its streams' last launches */

/* Handles are aligned pointers, and a default stream's is 1 or 2. */
static uint64_t key_of(struct cu_stream *handle, struct cu_context *context)
{
    return (uintptr_t)handle + (driver_is_default_stream(handle) ? (uintptr_t)context : 0);
}

static struct list *busy_list(const struct device *device)
{
    struct list *list = &busy_lists[device->ordinal];
    if (!list->next)
        list_init(list);
    return list;
}

static struct stream *stream_new(struct cu_stream *handle)
{
    struct cu_context *context = driver_stream_context(handle);
    struct device *device = context_device(context);
    struct stream *stream = device ? malloc(sizeof *stream) : NULL;
    if (!stream)
        return NULL;
    *stream = (struct stream){.handle = handle, .context = context, .device = device};
    marks_init(&stream->marks);
    list_init(&stream->busy_link);
    return stream;
}

struct stream *stream_get(struct cu_stream *handle, struct cu_context *current)
{
    const uint64_t key = key_of(handle, current);
    struct stream *stream = map_find(&streams, key);
    if (stream)
        return stream;
    pthread_mutex_unlock(&streams_lock);
    struct stream *made = stream_new(handle);
    pthread_mutex_lock(&streams_lock);
    stream = map_find(&streams, key);
    if (!stream && made && map_insert(&streams, key, made))
        return made;
    free(made);
    return stream;
}

void stream_begin_launch(struct stream *stream, uint64_t now_ns)
{
    stream->launching++;
    stream->launched_ns = now_ns;
    list_remove(&stream->busy_link);
    list_append(busy_list(stream->device), &stream->busy_link);
}

/*
 * The legacy stream answers for the threads' default streams too. That a stream is being captured
 * is checked as well, in case a later driver has a new call that begins a capture.
 */
static bool has_work(const struct stream *stream)
{
    if (capture_any_open())
        return marks_are_pending(&stream->marks);
    struct cu_stream *handle =
        driver_is_default_stream(stream->handle) ? CU_STREAM_LEGACY : stream->handle;
    return driver.cuCtxSetCurrent(stream->context) == CU_OK && !driver_is_capturing(handle) &&
           driver.cuStreamQuery(handle) == CU_NOT_READY;
}

/* Finds the stream whose last launch is the first since `since_ns`. */
static struct stream *next_busy(const struct device *device, uint64_t since_ns)
{
    list_for_each (stream, busy_list(device), struct stream, busy_link) {
        if (stream->launched_ns >= since_ns)
            return stream;
    }
    return NULL;
}

bool streams_have_work(const struct device *device, uint64_t *launched_ns)
{
    const uint64_t start_ns = monotonic_ns();
    bool found = false;
    pthread_mutex_lock(&streams_lock);
    for (struct stream *stream = next_busy(device, 0); stream && !found;
         stream = next_busy(device, *launched_ns + 1)) {
        *launched_ns = stream->launched_ns;
        bool is_settled = stream->launching == 0 && !capture_any_open();
        pthread_mutex_unlock(&streams_lock);
        found = *launched_ns >= start_ns || has_work(stream);
        pthread_mutex_lock(&streams_lock);
        if (!found && is_settled && stream->launched_ns == *launched_ns)
            list_remove(&stream->busy_link);
    }
    pthread_mutex_unlock(&streams_lock);
    return found;
}

bool streams_may_have_work(const struct device *device)
{
    return !list_is_empty(busy_list(device));
}

static struct stream *take(uint64_t key)
{
    struct stream *stream = map_remove(&streams, key);
    if (stream)
        list_remove(&stream->busy_link);
    return stream;
}

void streams_forget_context(const struct cu_context *context)
{
    pthread_mutex_lock(&streams_lock);
    for (size_t i = streams.count; i-- > 0;) {
        const struct stream *stream = streams.entries[i].value;
        if (stream->context == context)
            free(take(streams.entries[i].key));
    }
    pthread_mutex_unlock(&streams_lock);
}

/* Work that the stream still has is no longer seen. */
static enum cu_result destroy(enum cu_result (*call)(struct cu_stream *), struct cu_stream *handle)
{
    if (!device_any_known() || !handle || driver_is_default_stream(handle))
        return call(handle);
    capture_lock_exclusive();
    pthread_mutex_lock(&streams_lock);
    struct stream *stream = take((uintptr_t)handle);
    pthread_mutex_unlock(&streams_lock);
    enum cu_result result = call(handle);
    if (result == CU_OK)
        capture_forget_stream(handle);
    capture_unlock();
    if (stream)
        marks_fini(&stream->marks);
    free(stream);
    return result;
}

enum cu_result cuStreamDestroy(struct cu_stream *stream)
{
    return destroy(driver.cuStreamDestroy, stream);
}

enum cu_result cuStreamDestroy_v2(struct cu_stream *stream)
{
    return destroy(driver.cuStreamDestroy_v2, stream);
}
