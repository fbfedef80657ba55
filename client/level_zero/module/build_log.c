#include "client/level_zero/module/build_log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/level_zero/base/handle.h"
#include "proto/base/util.h"

struct _ze_module_build_log_handle_t {
    struct handle handle;
    struct buffer text;
};

ze_result_t build_log_fail(struct buffer *log, ze_result_t result, const char *format, ...)
{
    char *sentence;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&sentence, format, arguments);
    va_end(arguments);
    if (length < 0)
        return result_no_memory();
    buffer_add_line(log, span_of_text(sentence));
    result_fail(result, "%s", sentence);
    free(sentence);
    return result;
}

ze_result_t build_log_refusal(struct buffer *log, xpud_status status, ze_result_t if_bad_code)
{
    bool is_bad_code = status == XPUD_ERROR_BAD_MODULE || status == XPUD_ERROR_BUILD_FAILED ||
                       status == XPUD_ERROR_UNSUPPORTED || status == XPUD_ERROR_INVALID_ARGUMENT;
    return build_log_fail(log, is_bad_code ? if_bad_code : result_nearest(status), "%s",
                          xpud_last_error());
}

static void destroy_log(struct handle *handle)
{
    ze_module_build_log_handle_t log = (ze_module_build_log_handle_t)handle;
    buffer_fini(&log->text);
    free(log);
}

void build_log_finish(struct buffer *log, ze_module_build_log_handle_t *handle)
{
    ze_module_build_log_handle_t made = handle ? malloc(sizeof *made) : NULL;
    if (handle)
        *handle = made;
    if (!made) {
        buffer_fini(log);
        return;
    }
    handle_init(&made->handle, HANDLE_BUILD_LOG, destroy_log);
    made->text = *log;
}

ze_result_t answer_with_text(const char *text, size_t *size, char *out)
{
    if (!size)
        return result_null_pointer();
    size_t whole = strlen(text) + 1;
    if (!out || *size == 0) {
        *size = whole;
        return ZE_RESULT_SUCCESS;
    }
    *size = MIN(*size, whole);
    *(char *)mempcpy(out, text, *size - 1) = '\0';
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeModuleBuildLogGetString(ze_module_build_log_handle_t hModuleBuildLog, size_t *pSize,
                                      char *pBuildLog)
{
    if (!handle_is(hModuleBuildLog, HANDLE_BUILD_LOG))
        return result_bad_handle();
    const char *text = (const char *)hModuleBuildLog->text.blob.data;
    return answer_with_text(text ? text : "", pSize, pBuildLog);
}

ze_result_t zeModuleBuildLogDestroy(ze_module_build_log_handle_t hModuleBuildLog)
{
    return handle_release(hModuleBuildLog, HANDLE_BUILD_LOG);
}
