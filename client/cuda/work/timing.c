#include "client/cuda/work/timing.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/cuda/session/connection.h"
#include "client/cuda/work/kernels.h"
#include "proto/base/refusals.h"
#include "proto/base/util.h"

#define BUFFER_BYTES (256U << 10)

/* The releases of CUDA whose kernel records are known to begin as ours does. */
#define NEWEST_RELEASE 13
#define OLDEST_RELEASE 11

#define CUPTI_CONCURRENT_KERNEL 10
#define CUPTI_FLUSH_UNFINISHED 1

/* Times are Unix nanoseconds, or 0 if the kernel has not ended. */
struct cupti_kernel {
    uint32_t kind;
    uint32_t unused_1[3];
    uint64_t started_ns;
    uint64_t ended_ns;
    uint64_t unused_2;
    uint32_t ordinal;
    uint32_t context;
    uint32_t stream;
    uint32_t shape[PROGRAM_SHAPE_VALUES];
    uint32_t unused_3[7];
    const char *symbol;
};

_Static_assert(offsetof(struct cupti_kernel, shape) == 52 &&
                   offsetof(struct cupti_kernel, symbol) == 104,
               "CUPTI's layout");

typedef void lend_fn(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void return_fn(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used);

/* Each returns 0 for success. */
static struct {
    int (*set_callbacks)(lend_fn *lend, return_fn *give_back);
    int (*enable)(int kind);
    int (*disable)(int kind);
    int (*flush)(uint32_t flags);
    int (*next_record)(uint8_t *buffer, size_t used, struct cupti_kernel **record);
} cupti;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum {
    OFF,
    ON,
    UNAVAILABLE
} state; /* guarded by the lock */

/* ---- Reporting. CUPTI calls this from a thread of its own, or from one that flushes. ---- */

struct report {
    struct device *device;
    size_t count;
    uint32_t kernels[LIMIT_TIMED_KERNELS];
    uint32_t streams[LIMIT_TIMED_KERNELS];
    int64_t started_ns[LIMIT_TIMED_KERNELS];
    uint64_t durations_ns[LIMIT_TIMED_KERNELS];
    uint32_t shapes[LIMIT_TIMED_KERNELS][PROGRAM_SHAPE_VALUES];
};

static void report_send(struct report *report)
{
    if (report->count == 0)
        return;
    Xpud__TimedKernels message = XPUD__TIMED_KERNELS__INIT;
    message.device_uuid = device_uuid_bytes(report->device);
    message.n_kernels = message.n_streams = report->count;
    message.n_started_ns = message.n_durations_ns = report->count;
    message.n_shapes = report->count * PROGRAM_SHAPE_VALUES;
    message.kernels = report->kernels;
    message.streams = report->streams;
    message.started_ns = report->started_ns;
    message.durations_ns = report->durations_ns;
    message.shapes = *report->shapes;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_REPORT_KERNELS;
    request.report_kernels = &message;
    if (connection_tell(&request))
        kernels_note_timed(report->device, report->kernels, report->count);
    report->count = 0;
}

static void report_add(struct report *report, const struct cupti_kernel *record)
{
    if (record->kind != CUPTI_CONCURRENT_KERNEL || record->started_ns == 0 ||
        record->ended_ns < record->started_ns)
        return;
    struct device *device = device_get((int)record->ordinal);
    if (!device)
        return;
    if (device != report->device || report->count == LIMIT_TIMED_KERNELS)
        report_send(report);
    report->device = device;
    size_t i = report->count++;
    report->kernels[i] = kernels_find(device, record->symbol);
    report->streams[i] = record->stream;
    report->started_ns[i] = (int64_t)record->started_ns;
    report->durations_ns[i] = record->ended_ns - record->started_ns;
    memcpy(report->shapes[i], record->shape, sizeof record->shape);
}

static void lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void read_buffer(UNUSED void *context, UNUSED uint32_t stream, uint8_t *buffer,
                        UNUSED size_t size, size_t used)
{
    struct report *report = calloc(1, sizeof *report);
    struct cupti_kernel *record = NULL;
    while (report && cupti.next_record(buffer, used, &record) == 0)
        report_add(report, record);
    if (report)
        report_send(report);
    free(report);
    free(buffer);
}

/* ---- Starting and stopping ---- */

/* The copy that the program has loaded comes first, as PyTorch and JAX bring their own. */
static void *open_cupti(void)
{
    static const struct {
        const char *folder;
        int flags;
    } places[] = {{"", RTLD_NOLOAD},
                  {"", 0},
                  {"/usr/local/cuda/lib64/", 0},
                  {"/usr/local/cuda/extras/CUPTI/lib64/", 0}};
    for (size_t i = 0; i < LENGTH(places); i++) {
        for (int release = NEWEST_RELEASE; release >= OLDEST_RELEASE; release--) {
            char path[PATH_MAX];
            snprintf(path, sizeof path, "%slibcupti.so.%d", places[i].folder, release);
            void *library = dlopen(path, RTLD_NOW | places[i].flags);
            if (library)
                return library;
        }
    }
    return NULL;
}

static bool load_cupti(void)
{
    static const struct {
        const char *name;
        void *member;
    } entry_points[] = {
        {"cuptiActivityRegisterCallbacks", &cupti.set_callbacks},
        {"cuptiActivityEnable", &cupti.enable},
        {"cuptiActivityDisable", &cupti.disable},
        {"cuptiActivityFlushAll", &cupti.flush},
        {"cuptiActivityGetNextRecord", &cupti.next_record},
    };
    void *library = open_cupti();
    for (size_t i = 0; library && i < LENGTH(entry_points); i++) {
        void *function = dlsym(library, entry_points[i].name);
        memcpy(entry_points[i].member, &function, sizeof function);
        if (!function)
            library = NULL;
    }
    dlerror();
    return library;
}

static bool start(void)
{
    if (!cupti.next_record && !load_cupti()) {
        refusal_note("the times of CUDA kernels, since NVIDIA's libcupti is not installed");
        return false;
    }
    int error = cupti.set_callbacks(lend_buffer, read_buffer);
    if (!error)
        error = cupti.enable(CUPTI_CONCURRENT_KERNEL);
    if (error) {
        char line[REFUSAL_BYTES];
        snprintf(line, sizeof line, "the times of CUDA kernels, since CUPTI gave error %d", error);
        refusal_note(line);
        return false;
    }
    kernels_set_timed(true);
    return true;
}

static void end(void)
{
    cupti.disable(CUPTI_CONCURRENT_KERNEL);
    cupti.flush(CUPTI_FLUSH_UNFINISHED);
    kernels_set_timed(false);
}

static void stop_for_good(void)
{
    if (!device_any_known())
        return;
    pthread_mutex_lock(&lock);
    if (state == ON)
        end();
    state = UNAVAILABLE;
    pthread_mutex_unlock(&lock);
}

void timing_update(bool is_wanted)
{
    static bool has_exit_handler;
    pthread_mutex_lock(&lock);
    if (state == OFF && is_wanted) {
        state = start() ? ON : UNAVAILABLE;
        /* Registered after CUPTI's own handlers, it runs before them. */
        if (state == ON && !has_exit_handler)
            has_exit_handler = atexit(stop_for_good) == 0;
    } else if (state == ON && is_wanted) {
        cupti.flush(0);
    } else if (state == ON) {
        end();
        state = OFF;
    }
    pthread_mutex_unlock(&lock);
}
