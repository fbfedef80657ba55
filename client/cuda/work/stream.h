/* The streams on which the program has launched, and which of them may still have work. */
#pragma once

#include "client/cuda/session/device.h"
#include "client/cuda/work/marks.h"
#include "proto/base/list.h"

/* One record stands for the default streams of all threads in a context. */
struct stream {
    struct cu_stream *handle;
    struct cu_context *context;
    struct device *device;
    struct marks marks;
    atomic_uint launching; /* threads that are in the driver's launch */

    /* Guarded by the streams' lock. */
    struct list busy_link;
    uint64_t launched_ns;
};

/* The lock of all streams and turns. Every launch takes it, so the driver is never called with it.
 */
extern pthread_mutex_t streams_lock;

/*
 * Finds or makes a stream's record, with the lock held, which it may release meanwhile. NULL if the
 * driver does not know the stream. `current`, the thread's context, matters only for a default one.
 */
struct stream *stream_get(struct cu_stream *handle, struct cu_context *current);

/* Notes that a launch begins, with the lock held. The caller lowers `launching` after it. */
void stream_begin_launch(struct stream *stream, uint64_t now_ns);

/*
 * Asks the driver whether any of the device's streams has work, without the lock. If so, it gives
 * the time of the oldest last launch of such a stream. The calling thread must be relaxed, and hold
 * the captures' shared lock.
 */
bool streams_have_work(const struct device *device, uint64_t *launched_ns);

/* Whether streams_have_work has any stream left to ask about. The lock is held. */
bool streams_may_have_work(const struct device *device);

/* Forgets the streams of a context that has ended. The captures' exclusive lock is held. */
void streams_forget_context(const struct cu_context *context);
