#include "client/cuda/work/capture.h"

#include <pthread.h>

#include "client/cuda/driver/driver.h"
#include "client/cuda/session/device.h"
#include "proto/base/map.h"
#include "proto/base/util.h"

#define LOOK_INTERVAL_NS (100 * NS_PER_US)

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static struct map origins; /* the streams on which the open captures began; guarded by the lock */
static atomic_bool any_open;

/* While the driver ends a context, NVIDIA's libraries may end their streams from a callback. */
static __thread unsigned depth;

bool capture_any_open(void)
{
    return any_open;
}

void capture_lock_shared(void)
{
    if (depth++ == 0)
        pthread_rwlock_rdlock(&lock);
}

void capture_lock_exclusive(void)
{
    if (depth++ == 0)
        pthread_rwlock_wrlock(&lock);
}

void capture_unlock(void)
{
    if (--depth == 0)
        pthread_rwlock_unlock(&lock);
}

bool capture_lock_when_none_open(uint64_t timeout_ns)
{
    const struct timespec interval = timespec_from_ns(LOOK_INTERVAL_NS);
    const struct timespec deadline = timespec_from_ns(unix_ns() + timeout_ns);
    const uint64_t end_ns = monotonic_ns() + timeout_ns;
    while (monotonic_ns() < end_ns && pthread_rwlock_timedwrlock(&lock, &deadline) == 0) {
        depth++;
        if (!any_open)
            return true;
        capture_unlock();
        nanosleep(&interval, NULL);
    }
    return false;
}

static uint64_t key_of(struct cu_stream *stream)
{
    return stream == CU_STREAM_PER_THREAD ? (uint64_t)pthread_self() : (uintptr_t)stream;
}

void capture_forget_stream(struct cu_stream *stream)
{
    map_remove(&origins, key_of(stream));
    any_open = origins.count > 0;
}

/* The capture counts as open from before it begins, until the driver says that it is not. */
static bool note_beginning(struct cu_stream *stream, bool *is_new)
{
    *is_new = false;
    if (!device_any_known())
        return true;
    capture_lock_exclusive();
    bool is_known = map_find(&origins, key_of(stream));
    *is_new = !is_known && map_insert(&origins, key_of(stream), stream);
    any_open = origins.count > 0;
    capture_unlock();
    return is_known || *is_new;
}

static void note_end(struct cu_stream *stream)
{
    capture_lock_exclusive();
    capture_forget_stream(stream);
    capture_unlock();
}

#define BEGIN(meant, call)               \
    bool is_new;                         \
    if (!note_beginning(meant, &is_new)) \
        return CU_OUT_OF_MEMORY;         \
    enum cu_result result = (call);      \
    if (result != CU_OK && is_new)       \
        note_end(meant);                 \
    return result

enum cu_result cuStreamBeginCapture(struct cu_stream *stream)
{
    BEGIN(driver_usual_stream(stream), driver.cuStreamBeginCapture(stream));
}

enum cu_result cuStreamBeginCapture_ptsz(struct cu_stream *stream)
{
    BEGIN(driver_ptsz_stream(stream), driver.cuStreamBeginCapture_ptsz(stream));
}

enum cu_result cuStreamBeginCapture_v2(struct cu_stream *stream, int mode)
{
    BEGIN(driver_usual_stream(stream), driver.cuStreamBeginCapture_v2(stream, mode));
}

enum cu_result cuStreamBeginCapture_v2_ptsz(struct cu_stream *stream, int mode)
{
    BEGIN(driver_ptsz_stream(stream), driver.cuStreamBeginCapture_v2_ptsz(stream, mode));
}

enum cu_result cuStreamBeginCaptureToGraph(struct cu_stream *stream, struct cu_graph *graph,
                                           const void *nodes, const void *edges, size_t count,
                                           int mode)
{
    BEGIN(driver_usual_stream(stream),
          driver.cuStreamBeginCaptureToGraph(stream, graph, nodes, edges, count, mode));
}

enum cu_result cuStreamBeginCaptureToGraph_ptsz(struct cu_stream *stream, struct cu_graph *graph,
                                                const void *nodes, const void *edges, size_t count,
                                                int mode)
{
    BEGIN(driver_ptsz_stream(stream),
          driver.cuStreamBeginCaptureToGraph_ptsz(stream, graph, nodes, edges, count, mode));
}

/* After some failures the capture has ended, and after others it goes on. */
static enum cu_result finish(struct cu_stream *stream, enum cu_result result)
{
    if (device_any_known() && (result == CU_OK || !driver_is_capturing(stream)))
        note_end(stream);
    return result;
}

enum cu_result cuStreamEndCapture(struct cu_stream *stream, struct cu_graph **graph)
{
    return finish(driver_usual_stream(stream), driver.cuStreamEndCapture(stream, graph));
}

enum cu_result cuStreamEndCapture_ptsz(struct cu_stream *stream, struct cu_graph **graph)
{
    return finish(driver_ptsz_stream(stream), driver.cuStreamEndCapture_ptsz(stream, graph));
}
