#include "client/opencl/platform/answer.h"

#include <string.h>

cl_int answer_bytes(struct answer answer, const void *data, size_t size)
{
    if (answer.value && answer.capacity < size)
        return CL_INVALID_VALUE;
    if (answer.value && size > 0)
        memcpy(answer.value, data, size);
    if (answer.size)
        *answer.size = size;
    return CL_SUCCESS;
}

cl_int answer_text(struct answer answer, const char *text)
{
    return answer_bytes(answer, text, strlen(text) + 1);
}

cl_int answer_uint(struct answer answer, cl_uint value)
{
    return answer_bytes(answer, &value, sizeof value);
}

cl_int answer_ulong(struct answer answer, cl_ulong value)
{
    return answer_bytes(answer, &value, sizeof value);
}

cl_int answer_size(struct answer answer, size_t value)
{
    return answer_bytes(answer, &value, sizeof value);
}

cl_int answer_pointer(struct answer answer, const void *value)
{
    return answer_bytes(answer, &value, sizeof value);
}
