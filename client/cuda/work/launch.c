/* Launches of kernels and graphs: each waits for the tenant's turn, and is counted. */
#include "client/cuda/driver/driver.h"
#include "client/cuda/work/capture.h"
#include "client/cuda/work/kernels.h"
#include "client/cuda/work/turns.h"

struct launch {
    struct stream *stream; /* NULL if the launch is only forwarded */
    bool is_paced;
};

/* A launch that is captured gives the device no work. */
static enum cu_result launch_begin(struct launch *launch, struct cu_stream *handle)
{
    *launch = (struct launch){0};
    if (!device_any_known() || (capture_any_open() && driver_is_capturing(handle)))
        return CU_OK;
    struct cu_context *current = driver_is_default_stream(handle) ? driver_current_context() : NULL;
    pthread_mutex_lock(&streams_lock);
    struct stream *stream = stream_get(handle, current);
    bool is_dismissed = stream && device_is_dismissed(stream->device);
    if (stream && !is_dismissed) {
        *launch = (struct launch){stream, turns_are_contended(stream->device)};
        if (launch->is_paced) {
            pthread_mutex_unlock(&streams_lock);
            marks_wait(&stream->marks);
            pthread_mutex_lock(&streams_lock);
        }
        turns_begin_launch(stream);
    }
    pthread_mutex_unlock(&streams_lock);
    return is_dismissed ? CU_NOT_PERMITTED : CU_OK;
}

/* `function` is NULL for a graph. During a capture, marks are all that the watcher may ask about.
 */
static enum cu_result launch_end(const struct launch *launch, struct cu_function *function,
                                 enum cu_result result)
{
    struct stream *stream = launch->stream;
    if (!stream)
        return result;
    if (result == CU_OK) {
        const bool is_beside_capture = capture_any_open();
        if (launch->is_paced || is_beside_capture)
            marks_add_launch(&stream->marks, stream->context, stream->handle, is_beside_capture);
        if (function)
            kernels_count(stream->device, function);
        else
            stream->device->page->graph_launches++;
    }
    stream->launching--;
    return result;
}

#define LAUNCH(function, meant, call)                      \
    struct launch launch;                                  \
    enum cu_result refusal = launch_begin(&launch, meant); \
    return refusal ? refusal : launch_end(&launch, function, call)

enum cu_result cuLaunchKernel(struct cu_function *function, CU_SHAPE, struct cu_stream *stream,
                              void **params, void **extra)
{
    LAUNCH(function, driver_usual_stream(stream),
           driver.cuLaunchKernel(function, CU_SHAPE_VALUES, stream, params, extra));
}

enum cu_result cuLaunchKernel_ptsz(struct cu_function *function, CU_SHAPE, struct cu_stream *stream,
                                   void **params, void **extra)
{
    LAUNCH(function, driver_ptsz_stream(stream),
           driver.cuLaunchKernel_ptsz(function, CU_SHAPE_VALUES, stream, params, extra));
}

enum cu_result cuLaunchCooperativeKernel(struct cu_function *function, CU_SHAPE,
                                         struct cu_stream *stream, void **params)
{
    LAUNCH(function, driver_usual_stream(stream),
           driver.cuLaunchCooperativeKernel(function, CU_SHAPE_VALUES, stream, params));
}

enum cu_result cuLaunchCooperativeKernel_ptsz(struct cu_function *function, CU_SHAPE,
                                              struct cu_stream *stream, void **params)
{
    LAUNCH(function, driver_ptsz_stream(stream),
           driver.cuLaunchCooperativeKernel_ptsz(function, CU_SHAPE_VALUES, stream, params));
}

enum cu_result cuLaunchKernelEx(const struct cu_launch *config, struct cu_function *function,
                                void **params, void **extra)
{
    LAUNCH(function, driver_usual_stream(config ? config->stream : NULL),
           driver.cuLaunchKernelEx(config, function, params, extra));
}

enum cu_result cuLaunchKernelEx_ptsz(const struct cu_launch *config, struct cu_function *function,
                                     void **params, void **extra)
{
    LAUNCH(function, driver_ptsz_stream(config ? config->stream : NULL),
           driver.cuLaunchKernelEx_ptsz(config, function, params, extra));
}

enum cu_result cuGraphLaunch(struct cu_graph_exec *exec, struct cu_stream *stream)
{
    LAUNCH(NULL, driver_usual_stream(stream), driver.cuGraphLaunch(exec, stream));
}

enum cu_result cuGraphLaunch_ptsz(struct cu_graph_exec *exec, struct cu_stream *stream)
{
    LAUNCH(NULL, driver_ptsz_stream(stream), driver.cuGraphLaunch_ptsz(exec, stream));
}

enum cu_result cuLaunch(struct cu_function *function)
{
    LAUNCH(function, CU_STREAM_LEGACY, driver.cuLaunch(function));
}

enum cu_result cuLaunchGrid(struct cu_function *function, int width, int height)
{
    LAUNCH(function, CU_STREAM_LEGACY, driver.cuLaunchGrid(function, width, height));
}

enum cu_result cuLaunchGridAsync(struct cu_function *function, int width, int height,
                                 struct cu_stream *stream)
{
    LAUNCH(function, driver_usual_stream(stream),
           driver.cuLaunchGridAsync(function, width, height, stream));
}
