/* The text that a build or a link leaves for the program. */
#pragma once

#include "client/level_zero/base/result.h"
#include "daemon/code/buffer.h"

/*
 * Returns `result`, an error, after adding the sentence to `log` as a line. The sentence is also
 * kept as the thread's last.
 */
ze_result_t build_log_fail(struct buffer *log, ze_result_t result, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Does the same for a libxpud call that has just failed. `if_bad_code` is for the code's faults. */
ze_result_t build_log_refusal(struct buffer *log, xpud_status status, ze_result_t if_bad_code);

/* Moves `log` into a new handle, or frees it if `handle` is NULL. Without memory, gives NULL. */
void build_log_finish(struct buffer *log, ze_module_build_log_handle_t *handle);

/* Answers a query for a string. A `*size` that is too small cuts the text, which ends with NUL. */
ze_result_t answer_with_text(const char *text, size_t *size, char *out);
