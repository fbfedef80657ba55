/*
 * The header that every Level Zero handle starts with: its kind, and a reference count. The program
 * holds one reference until it destroys the handle. Other handles and commands hold theirs, so a
 * program may destroy things in any order.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* The values are unlikely numbers, so that a freed or wrong handle is usually recognised. */
enum handle_kind {
    HANDLE_DRIVER = 0x78707a01,
    HANDLE_DEVICE,
    HANDLE_CONTEXT,
    HANDLE_COMMAND_QUEUE,
    HANDLE_COMMAND_LIST,
    HANDLE_FENCE,
    HANDLE_EVENT_POOL,
    HANDLE_EVENT,
    HANDLE_MODULE,
    HANDLE_BUILD_LOG,
    HANDLE_KERNEL,
    HANDLE_SENSOR,
    HANDLE_INTERNAL, /* counted like a handle, but never given to the program */
};

struct handle {
    enum handle_kind kind;
    atomic_uint refs;
    void (*destroy)(struct handle *handle);
};

/* Initialises the header with one reference, which is the program's. */
static inline void handle_init(struct handle *handle, enum handle_kind kind,
                               void (*destroy)(struct handle *))
{
    *handle = (struct handle){.kind = kind, .refs = 1, .destroy = destroy};
}

/* Whether `object`, which may be NULL, is a live handle of that kind. */
static inline bool handle_is(const void *object, enum handle_kind kind)
{
    return object && ((const struct handle *)object)->kind == kind;
}

/* Adds a reference, and returns `object`, which may be NULL. */
static inline void *handle_ref(void *object)
{
    struct handle *handle = object;
    if (handle)
        handle->refs++;
    return object;
}

/* Drops a reference. `object` may be NULL. */
static inline void handle_unref(void *object)
{
    struct handle *handle = object;
    if (handle && --handle->refs == 0) {
        handle->kind = 0;
        handle->destroy(handle);
    }
}
