/*
 * NVIDIA's own driver, which this library stands in front of. The library needs it under another
 * name (names.h), so the dynamic loader finds there every symbol that we do not define.
 * Those calls, cuGetExportTable among them, never pass through our code.
 */
#pragma once

#include <stdbool.h>

#include "client/cuda/driver/api.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define CU_MEMBER(name, ...) enum cu_result (*name)(__VA_ARGS__);

/* Filled in when the library is loaded. What the driver lacks returns CU_NOT_SUPPORTED. */
extern struct driver {
    CU_REPLACED(CU_MEMBER)
    CU_CALLED(CU_MEMBER)
} driver;

/*
 * While a thread captures a graph, some calls by any thread would spoil it. Between these two, the
 * calling thread's do not, unless they use a stream that is being captured.
 */
int driver_relax(void);
void driver_restore_mode(int mode);

/* Gives the stream that a handle means to an entry point of the usual kind, or a _ptsz one. */
static inline struct cu_stream *driver_usual_stream(struct cu_stream *stream)
{
    return stream ? stream : CU_STREAM_LEGACY;
}

static inline struct cu_stream *driver_ptsz_stream(struct cu_stream *stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

/* Whether the handle is one of the two that stand for a stream of the current context. */
static inline bool driver_is_default_stream(const struct cu_stream *stream)
{
    return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/* Also true if the driver cannot say. */
bool driver_is_capturing(struct cu_stream *stream);

/* These two return NULL if there is none. */
struct cu_context *driver_current_context(void);
struct cu_context *driver_stream_context(struct cu_stream *stream);

/* Returns the ordinal of the context's device, or -1. */
int driver_context_ordinal(struct cu_context *context);

const char *driver_result_name(enum cu_result result);
