#include "client/opencl/platform/answer.h"

#include <string.h>

cl_int answer_bytes(struct info_answer answer, const void *data, size_t size)
{
    if (answer.value && answer.capacity < size)
        return CL_INVALID_VALUE;
    if (answer.value && size > 0)
        memcpy(answer.value, data, size);
    if (answer.size)
        *answer.size = size;
    return CL_SUCCESS;
}

cl_int answer_text(struct info_answer answer, const char *text)
{
    return answer_bytes(answer, text, strlen(text) + 1);
}

cl_int answer_uint(struct info_answer answer, cl_uint value)
{
    return answer_bytes(answer, &value, sizeof value);
}

cl_int answer_ulong(struct info_answer answer, cl_ulong value)
{
    return answer_bytes(answer, &value, sizeof value);
}

cl_int answer_size(struct info_answer answer, size_t value)
{
    return answer_bytes(answer, &value, sizeof value);
}

cl_int answer_pointer(struct info_answer answer, const void *value)
{
    return answer_bytes(answer, &value, sizeof value);
}
