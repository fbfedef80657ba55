#include "daemon/backend/cuda/printf_buffer.h"

#include "daemon/backend/cuda/device.h"
#include "proto/base/text.h"

/*
 * Room for a job's whole output. The driver drops text when its buffer is full, and a call of
 * printf takes at least 256 bytes there even if it prints only one.
 */
#define BUFFER_BYTES (320ULL * LIMIT_OUTPUT_BYTES)

static bool may_print(Xpud__Kernel *const *kernels, size_t kernel_count)
{
    for (size_t i = 0; i < kernel_count; i++) {
        if (kernels[i]->prints)
            return true;
    }
    return false;
}

bool printf_buffer_prepare(Xpud__Kernel *const *kernels, size_t kernel_count,
                           struct failure *failure)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!may_print(kernels, kernel_count))
        return true;
    size_t size;
    pthread_mutex_lock(&lock);
    enum cu_result result = cuda.limit_get(&size, CU_LIMIT_PRINTF_BYTES);
    if (result == CU_OK && size < BUFFER_BYTES) {
        cuda_device_wait_idle();
        result = cuda.limit_set(CU_LIMIT_PRINTF_BYTES, BUFFER_BYTES);
    }
    pthread_mutex_unlock(&lock);
    return result == CU_OK ||
           fail_cuda(failure, result, "cannot set aside %s for what kernels print",
                     text_bytes(BUFFER_BYTES).text);
}
