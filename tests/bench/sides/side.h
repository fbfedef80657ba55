/*
 * A side is one way to reach a device: through xpud, or directly through a driver. Experiments are
 * written against its table of functions, so every side does the same work.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>
#include <xpud.h>

#include "proto/base/file.h"
#include "proto/limits.h"

/* The most timed launches between two waits: xpud keeps the durations of 4096. */
#define SIDE_MAX_PENDING 4000

#define RECORDED_LAUNCHES 100
#define SESSION_BLOCKS 4

/* Other tenants, with uids that no account is likely to have. The daemon's configuration has two.
 */
#define SECOND_USER 54321
#define HEAVY_USER 54322 /* of weight 3 */
#define URGENT_USER 54323

enum kernel {
    KERNEL_EMPTY,
    KERNEL_SQUARE, /* writes the square of the launch's value to its result */
    KERNEL_SPIN,   /* does so after spinning for the launch's length */
    KERNEL_ADD,    /* adds the launch's value to its result */
    KERNEL_COUNT,
};

struct kernel_info {
    const char *name;
    uint32_t arg_count; /* so many of a launch's result, value and length */
};

extern const struct kernel_info kernel_infos[KERNEL_COUNT];

struct bench_launch {
    enum kernel kernel;
    uint32_t *result;
    uint32_t value;
    uint32_t length;
};

/* The device under test. It is plain data, so that other processes can be sent a copy. */
struct target {
    uint8_t uuid[UUID_BYTES];
    char backend[32];
    bool is_gpu;
    bool admits_second_user;
    bool lacks_opencl_peer;
    uint64_t memory_bytes;   /* what a tenant may hold */
    uint32_t resident_items; /* how many work-items fill the device */
    uint32_t short_length;   /* for which KERNEL_SPIN takes 50 us */
    uint32_t long_length;    /* for which it takes 1 ms, in one wave */
    char folder[32];
    char socket[64];
    char image[64]; /* the kernels in the driver's own format, for the direct side */
    char bundle[PATH_MAX];
    char opencl_peer[PATH_MAX]; /* the library of another OpenCL platform */
};

enum api {
    API_NATIVE, /* libxpud, or the driver that the daemon uses */
    API_OPENCL,
    API_LEVEL_ZERO,
};

enum timing {
    TIMING_JOBS,
    TIMING_NONE,
};

enum memory {
    MEMORY_DEVICE,
    MEMORY_POOLED, /* device memory, from the side's fastest allocator */
    MEMORY_PINNED,
    MEMORY_PLAIN, /* from malloc; for session_block only */
};

struct session_options {
    enum timing timing;
    uint32_t max_pending; /* launches between two waits; 0 means 1 */
    bool spins;           /* it will launch KERNEL_SPIN */
    bool adds;            /* it will launch KERNEL_ADD */
    uint32_t waves;       /* a launch fills the device so many times over; 0 for one work-item */

    /* For xpud only. */
    bool urgent;
    bool own_worker;
    uid_t user; /* one of the other tenants, or 0 for this process's own */
};

/*
 * A context with the kernels, one queue and two words of pinned memory. Each side's own session
 * type has this as its first member.
 */
struct bench_session {
    const struct side *side;
    struct session_options options;
    uint32_t groups; /* of each launch */
    uint32_t group_items;
    uint32_t *result;
    struct {
        enum memory kind;
        void *pointer;
    } blocks[SESSION_BLOCKS];
};

/* The sides of OpenCL and of our Level Zero driver serve only session_check_sum. */
struct side {
    const char *name;    /* of a baseline: its backend's */
    const char *library; /* that an ordinary program would link, and this one loads; or NULL */
    size_t session_bytes;

    /* Compiles the kernels, so that no `init` has to. NULL if the first `init` does that. */
    bool (*prepare)(struct target *target, struct failure *failure);

    /* The session is zeroed but for its side and options. `fini` follows, also after a failure. */
    bool (*init)(struct bench_session *session, const struct target *target,
                 struct failure *failure);
    void (*fini)(struct bench_session *session);

    bool (*alloc)(struct bench_session *session, enum memory kind, size_t size, void **pointer,
                  struct failure *failure);
    bool (*free)(struct bench_session *session, enum memory kind, void *pointer,
                 struct failure *failure);

    /* What is free on the whole device. NULL where the driver does not tell. */
    bool (*free_bytes)(struct bench_session *session, uint64_t *bytes, struct failure *failure);

    /*
     * These three functions submit work. A direct session that times its launches takes only
     * launches.
     */
    bool (*launch)(struct bench_session *session, const struct bench_launch *launch,
                   struct failure *failure);
    bool (*copy)(struct bench_session *session, void *destination, const void *source, size_t size,
                 struct failure *failure);
    bool (*replay)(struct bench_session *session, struct failure *failure);

    /*
     * Waits for all submitted work, and sets `*device_ns` to the sum of the timed launches'
     * durations.
     */
    bool (*wait)(struct bench_session *session, uint64_t *device_ns, struct failure *failure);

    /* Once in a session. `redirect` gives one step another result, for later replays. */
    bool (*record)(struct bench_session *session,
                   const struct bench_launch steps[RECORDED_LAUNCHES], struct failure *failure);
    bool (*redirect)(struct bench_session *session, uint32_t step, uint32_t *result,
                     struct failure *failure);
};

extern const struct side side_xpud;
extern const struct side side_cuda;
extern const struct side side_level_zero;
extern const struct side side_xpud_level_zero;
extern const struct side side_xpud_opencl;
extern const struct side side_peer_opencl;

/* A process can use only one of the two sides of Level Zero. */
const struct side *side_find(const struct target *target, enum api api, bool direct,
                             struct failure *failure);

struct bench_session *session_open(const struct side *side, const struct target *target,
                                   const struct session_options *options, struct failure *failure);
void session_close(struct bench_session *session);

/* Whether the session's options allow it to launch the kernel. */
bool session_needs(const struct bench_session *session, enum kernel kernel);

bool session_wait(struct bench_session *session, struct failure *failure);

/* Copies, and waits for that. */
bool session_copy(struct bench_session *session, void *destination, const void *source, size_t size,
                  struct failure *failure);

/* Runs KERNEL_SQUARE, or KERNEL_SPIN if `length` is not 0, and compares its result. */
bool session_check(struct bench_session *session, uint32_t value, uint32_t length,
                   struct failure *failure);

/* Runs KERNEL_SPIN `count` times back to back, and compares the last result. */
bool session_check_many(struct bench_session *session, uint32_t count, uint32_t length,
                        struct failure *failure);

/*
 * Runs KERNEL_SQUARE and then KERNEL_ADD, `count` launches in all, on block 0 in device memory.
 * Gives the time until they had ended and their durations were read, and then compares the sum.
 */
bool session_check_sum(struct bench_session *session, uint32_t count, uint64_t *elapsed_ns,
                       struct failure *failure);

/* The session's block of that number, which is allocated on first use and freed with it. */
void *session_block(struct bench_session *session, size_t number, enum memory kind, size_t size,
                    struct failure *failure);

/* For work that only xpud does, in a session of side_xpud. */
xpud_queue *session_xpud_queue(struct bench_session *session);
bool xpud_check(xpud_status status, struct failure *failure);
bool target_connect(const struct target *target, uid_t user, xpud_connection **connection,
                    struct failure *failure);

bool target_is_cuda(const struct target *target);

/* Makes our drop-in drivers use the target's daemon and device. */
bool target_export(const struct target *target, struct failure *failure);

bool set_variable(const char *name, const char *value, struct failure *failure);

/* Fails if the set-up did not find the lengths of KERNEL_SPIN. */
bool target_check_length(const struct target *target, struct failure *failure);

/* For `prepare`. The caller frees both blobs, always. */
bool target_read_bundle(const struct target *target, struct blob *spirv, struct blob *ptx,
                        struct failure *failure);

/* Creates or replaces a file. */
bool write_whole_file(const char *path, const void *data, size_t size, struct failure *failure);
