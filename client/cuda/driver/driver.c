#include "client/cuda/driver/driver.h"

#include <dlfcn.h>
#include <string.h>

#include "client/cuda/driver/names.h"
#include "proto/base/util.h"

struct driver driver;

#define NAME_AND_MEMBER(name, ...) {#name, &driver.name},

static const struct {
    const char *name;
    void *member;
} entry_points[] = {CU_REPLACED(NAME_AND_MEMBER) CU_CALLED(NAME_AND_MEMBER)};

static enum cu_result refuse(void)
{
    return CU_NOT_SUPPORTED;
}

__attribute__((constructor)) static void find_entry_points(void)
{
    void *library = dlopen(CUDA_DRIVER_ALIAS, RTLD_NOW | RTLD_NOLOAD);
    for (size_t i = 0; i < LENGTH(entry_points); i++) {
        void *function = library ? dlsym(library, entry_points[i].name) : NULL;
        if (!function)
            function = (void *)refuse;
        memcpy(entry_points[i].member, &function, sizeof function);
    }
    dlerror(); /* or the program would take a missing symbol for an error of its own dlopen */
}

int driver_relax(void)
{
    int mode = CU_CAPTURE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void driver_restore_mode(int mode)
{
    driver.cuThreadExchangeStreamCaptureMode(&mode);
}

bool driver_is_capturing(struct cu_stream *stream)
{
    int status;
    return driver.cuStreamIsCapturing(stream, &status) != CU_OK || status != CU_CAPTURE_NONE;
}

struct cu_context *driver_current_context(void)
{
    struct cu_context *context;
    return driver.cuCtxGetCurrent(&context) == CU_OK ? context : NULL;
}

struct cu_context *driver_stream_context(struct cu_stream *stream)
{
    struct cu_context *context;
    if (driver_is_default_stream(stream))
        return driver_current_context();
    return driver.cuStreamGetCtx(stream, &context) == CU_OK ? context : NULL;
}

int driver_context_ordinal(struct cu_context *context)
{
    int ordinal;
    if (driver.cuCtxPushCurrent_v2(context) != CU_OK)
        return -1;
    if (driver.cuCtxGetDevice(&ordinal) != CU_OK)
        ordinal = -1;
    driver.cuCtxPopCurrent_v2(&context);
    return ordinal;
}

const char *driver_result_name(enum cu_result result)
{
    const char *name;
    return driver.cuGetErrorName(result, &name) == CU_OK ? name : "an unknown error";
}
