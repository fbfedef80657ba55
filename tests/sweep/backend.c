/*
 * The worker's plug-in in a sweep: the Level Zero backend, except that the one call which the board
 * selects fails.
 */
#include "daemon/backend/backend.h"

#include "tests/sweep/board.h"

#include "proto/base/util.h"

extern const struct backend real_backend;

/* Each function here has the name of its place in the table. */
#define PASSES(failure) passes(__func__, __builtin_return_address(0), failure)

static bool passes(const char *function, const void *caller, struct failure *failure)
{
    if (!board_fails_backend_call(function, caller))
        return true;
    if (board->fault.effect == EFFECT_FAILURE)
        return fail(failure, SYSTEM, "the driver refused %s", function);
    if (board->fault.effect == EFFECT_DEVICE_LOSS)
        return fail(failure, DEVICE_FAULT, "the driver lost the device in %s", function);
    for (;;)
        pause();
}

static bool count_if(bool made)
{
    board_count_live(made);
    return made;
}

static struct backend_device *device_open(const uint8_t uuid[UUID_BYTES], struct failure *failure)
{
    return PASSES(failure) ? real_backend.device_open(uuid, failure) : NULL;
}

static void device_close(struct backend_device *device)
{
    real_backend.device_close(device);
}

static bool memory_import(struct backend_device *device, struct backend_memory *memory,
                          struct failure *failure)
{
    return PASSES(failure) && count_if(real_backend.memory_import(device, memory, failure));
}

static bool memory_create(struct backend_device *device, struct backend_memory *memory, int *fd,
                          struct failure *failure)
{
    return PASSES(failure) && count_if(real_backend.memory_create(device, memory, fd, failure));
}

static bool memory_restore(struct backend_device *device, struct backend_memory *memory, int fd,
                           struct failure *failure)
{
    return PASSES(failure) && count_if(real_backend.memory_restore(device, memory, fd, failure));
}

static bool memory_zero(struct backend_device *device, struct backend_memory *memory,
                        struct failure *failure)
{
    return PASSES(failure) && real_backend.memory_zero(device, memory, failure);
}

static bool memory_copy(struct backend_device *device, uint64_t destination, uint64_t source,
                        size_t size, struct failure *failure)
{
    return PASSES(failure) && real_backend.memory_copy(device, destination, source, size, failure);
}

static void memory_release(struct backend_device *device, struct backend_memory *memory)
{
    real_backend.memory_release(device, memory);
    board_count_live(-1);
}

static struct backend_module *module_load(struct backend_device *device, const struct blob *image,
                                          Xpud__Kernel **kernels, size_t kernel_count,
                                          struct failure *failure)
{
    if (!PASSES(failure))
        return NULL;
    struct backend_module *module =
        real_backend.module_load(device, image, kernels, kernel_count, failure);
    count_if(module != NULL);
    return module;
}

static void module_unload(struct backend_device *device, struct backend_module *module)
{
    real_backend.module_unload(device, module);
    board_count_live(-1);
}

static struct backend_queue *queue_open(struct backend_device *device, Xpud__Priority priority,
                                        struct failure *failure)
{
    struct backend_queue *queue =
        PASSES(failure) ? real_backend.queue_open(device, priority, failure) : NULL;
    count_if(queue != NULL);
    return queue;
}

static void queue_close(struct backend_queue *queue)
{
    real_backend.queue_close(queue);
    board_count_live(-1);
}

static struct backend_recording *recording_open(struct backend_queue *queue,
                                                struct failure *failure)
{
    struct backend_recording *recording =
        PASSES(failure) ? real_backend.recording_open(queue, failure) : NULL;
    count_if(recording != NULL);
    return recording;
}

static bool recording_add(struct backend_recording *recording, const struct backend_job *job,
                          struct failure *failure)
{
    return PASSES(failure) && real_backend.recording_add(recording, job, failure);
}

static void recording_close(struct backend_recording *recording)
{
    real_backend.recording_close(recording);
    board_count_live(-1);
}

static size_t submit(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                     Xpud__Timing timing, struct failure *failure)
{
    return PASSES(failure) ? real_backend.submit(queue, jobs, count, timing, failure) : 0;
}

/*
 * Only a poll that ends a job can be made to fail: a failed job must have left its queue, and the
 * other polls are too many to sweep.
 */
static enum backend_progress poll(struct backend_queue *queue, struct backend_times *times,
                                  struct failure *failure)
{
    enum backend_progress progress = real_backend.poll(queue, times, failure);
    return progress != BACKEND_DONE || PASSES(failure) ? progress : BACKEND_FAILED;
}

/* The monitor and the compiler of this prefix are the shipped ones, with the shipped backend. */
const struct backend xpud_backend = {
    .input = BACKEND_INPUT_SPIRV,
    .device_open = device_open,
    .device_close = device_close,
    .memory_import = memory_import,
    .memory_create = memory_create,
    .memory_restore = memory_restore,
    .memory_zero = memory_zero,
    .memory_copy = memory_copy,
    .memory_release = memory_release,
    .module_load = module_load,
    .module_unload = module_unload,
    .queue_open = queue_open,
    .queue_close = queue_close,
    .recording_open = recording_open,
    .recording_add = recording_add,
    .recording_close = recording_close,
    .submit = submit,
    .poll = poll,
};
