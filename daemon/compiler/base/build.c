#include "daemon/compiler/base/build.h"

#include <string.h>

#include "daemon/tools/tool.h"
#include "proto/base/text.h"
#include "proto/limits.h"

#define CUT_NOTE "\n[the rest of the log is left out]\n"

void build_log(struct build_context *build, struct span messages)
{
    struct span rest = span_take_until(&messages, "PLEASE submit a bug report");
    if (build->log.blob.size > LIMIT_BUILD_LOG_BYTES)
        return;
    rest = span_take(&rest, LIMIT_BUILD_LOG_BYTES);
    bool ends_line = rest.size == 0 || rest.start[rest.size - 1] == '\n';
    while (rest.size) {
        buffer_add(&build->log, span_take_field(&rest, build->scratch->path));
        span_skip(&rest, "/");
    }
    if (!ends_line)
        buffer_add_text(&build->log, "\n");
}

void build_warn(struct build_context *build, const char *sentence)
{
    if (build->log.blob.size <= LIMIT_BUILD_LOG_BYTES)
        buffer_printf(&build->log, "warning: %s\n", sentence);
}

void build_cut_log(struct build_context *build, size_t size)
{
    struct blob *log = &build->log.blob;
    if (size < log->size) {
        log->size = size;
        log->data[size] = '\0';
    }
}

const char *build_log_text(struct build_context *build)
{
    struct blob *log = &build->log.blob;
    if (!log->data)
        return "";
    char *text = (char *)log->data;
    if (log->size >= LIMIT_BUILD_LOG_BYTES) {
        log->size = LIMIT_BUILD_LOG_BYTES - 1;
        memcpy(text + LIMIT_BUILD_LOG_BYTES - sizeof CUT_NOTE, CUT_NOTE, sizeof CUT_NOTE);
    }
    for (size_t i = 0; i < log->size; i++) {
        if (text[i] == '\0')
            text[i] = '?';
    }
    text_repair_utf8(text);
    return text;
}

bool build_step(struct build_context *build, const char *purpose, const char *const *argv,
                const struct blob *input, struct blob *output, struct failure *failure)
{
    struct tool_call call = {.argv = argv, .input = input, .folder = build->scratch->path};
    struct tool_result result;
    bool ok = tool_run(&call, &result, failure);
    *output = (struct blob){0};
    if (ok) {
        *output = result.output;
        result.output = (struct blob){0};
    } else {
        build_log(build, span_of(result.log.data, result.log.size));
        failure_prefix(failure, "%s", purpose);
    }
    tool_result_fini(&result);
    return ok;
}

void build_fini(struct build_context *build)
{
    buffer_fini(&build->log);
    blob_fini(&build->toolchain);
}
