/*
 * One way to reach a device: through xpud, or directly through a driver. Experiments are written
 * against this table, so every side does the same work.
 */
#pragma once

#include <limits.h>

#include "proto/file.h"
#include "proto/limits.h"

/* The most launches between two waits. */
#define SIDE_MAX_PENDING 1000

enum kernel {
    KERNEL_EMPTY,
    KERNEL_SQUARE, /* writes the square of the launch's value to the session's result */
    KERNEL_COUNT,
};

extern const char *const kernel_names[KERNEL_COUNT];

struct target {
    uint8_t uuid[UUID_BYTES];
    char socket[PATH_MAX];
    char bundle[PATH_MAX];
    char image[PATH_MAX]; /* the kernels in the driver's own format, for the direct side */
};

/* A context with the kernels, one queue and one word of pinned memory. A side's own starts so. */
struct session {
    const struct side *side;
    volatile uint32_t *result;
};

struct side {
    const char *name;    /* "xpud", or the backend whose baseline it is */
    const char *library; /* that an ordinary program would link, and this one loads; or NULL */

    /* Compiles the kernels, so that no `open` has to. */
    bool (*prepare)(const struct target *target, struct failure *failure);

    /* The session takes up to `max_pending` launches between two waits. */
    struct session *(*open)(const struct target *target, uint32_t max_pending,
                            struct failure *failure);
    void (*close)(struct session *session);

    /* Submits one work-item. The launches before a wait are all timed, or none is. */
    bool (*launch)(struct session *session, enum kernel kernel, uint32_t value, bool timed,
                   struct failure *failure);

    /* Waits for every launch, and reads each timed one's duration. `*device_ns` is their sum. */
    bool (*wait)(struct session *session, uint64_t *device_ns, struct failure *failure);
};

extern const struct side side_xpud;
extern const struct side side_cuda;
extern const struct side side_level_zero;

const struct side *side_find(const char *name, struct failure *failure);

/* Runs KERNEL_SQUARE and compares its result. */
bool session_check(struct session *session, uint32_t value, struct failure *failure);

/* `folder` holds the daemon's socket and the image. The UUID is left to the caller. */
bool target_init(struct target *target, const char *folder, struct failure *failure);

/* For `prepare`. The caller frees both blobs, always. */
bool target_read_bundle(const struct target *target, struct blob *spirv, struct blob *ptx,
                        struct failure *failure);
bool target_write_image(const struct target *target, const void *data, size_t size,
                        struct failure *failure);
