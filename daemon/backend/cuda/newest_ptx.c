#include "daemon/backend/cuda/newest_ptx.h"

/* CUDA 11.7 came with PTX 7.7, and so on. CUDA 12.6 brought none, so the rest of 12 is one behind.
 */
static void add_version(struct buffer *text, int cuda_version)
{
    int major = cuda_version / 1000;
    int minor = cuda_version % 1000 / 10;
    buffer_printf(text, ".version %d.%d\n", major - 4, minor - (major == 12 && minor >= 6));
}

bool newest_ptx_copy(struct span ptx, int cuda_version, unsigned capability, struct blob *copy,
                     struct failure *failure)
{
    struct buffer text = {0};
    buffer_add(&text, span_take_until(&ptx, ".version"));
    add_version(&text, cuda_version);
    buffer_printf(&text, ".target sm_%u\n", capability);
    span_take_until(&ptx, ".address_size");
    buffer_add(&text, ptx);
    return buffer_finish(&text, copy, failure);
}
