/*
 * What lets a queue outlive its worker. The supervisor holds the queue's socket and memfds, and the
 * worker keeps this record in one of them. The process may die between any two instructions. The
 * supervisor then reads here whether a kernel may have been interrupted, and if none was, the next
 * worker goes on from the checkpoint.
 *
 * The ring keeps each job until it has ended, so that the next worker can take it again.
 */
#pragma once

#include "daemon/backend/start_gate.h"
#include "daemon/ipc/running_job.h"
#include "proto/limits.h"
#include "proto/transport/queue_memory.h"

/* How far a queue has come, and so where the next worker goes on. */
struct queue_checkpoint {
    uint64_t ended;     /* the last job that has ended, well or not */
    uint64_t completed; /* the last job that succeeded */
    uint64_t cursor;    /* where the job after `ended` is in the ring */
    uint64_t stopped;   /* unless 0, the queue runs no more jobs */
};

struct queue_state {
    struct start_stamps stamps;
    _Atomic uint64_t unstamped;    /* the last launch or replay whose start is not stamped */
    _Atomic uint64_t handed_over;  /* the last job of any kind that the driver has seen */
    _Atomic uint64_t unrepeatable; /* the last job that may have taken effect with no stamp */
    _Atomic uint64_t announced;    /* the last job whose end the client has been told */
    /* The last wait for a counter that has begun, and the counter's `resets` at that time. */
    _Atomic uint64_t wait_sequence;
    _Atomic uint32_t wait_resets;
    _Atomic uint64_t step_log_end; /* see daemon/worker/queue/step_log.h */
    /* Where a step of a recording that could not be kept ends in the ring; or 0. */
    _Atomic uint64_t lost_step_cursor;
    _Atomic uint8_t receiving;   /* a job may have left the socket, and not be in the ring yet */
    _Atomic uint8_t has_runaway; /* a job that was given up may still be on the device */
    _Atomic uint8_t current;     /* which checkpoint is whole; the other is written next */
    struct queue_checkpoint checkpoints[2];
    struct running_job running;
};

/* The start of the completion page's memfd. The log of steps follows, and is mostly a hole. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the protocol puts the page first
struct queue_file {
    struct completion_page page;
    alignas(4096) struct queue_state state;
    struct running_steps steps;
};

#define STEP_LOG_HALF_BYTES (8ULL * LIMIT_QUEUE_RECORDINGS * LIMIT_RECORDING_BYTES)
#define QUEUE_FILE_BYTES (sizeof(struct queue_file) + 2 * STEP_LOG_HALF_BYTES)

/* The order of a queue's descriptors in a StartQueue command. */
enum queue_fd {
    QUEUE_FD_SOCKET,
    QUEUE_FD_RING,
    QUEUE_FD_FILE,
    QUEUE_FD_OUTPUT, /* only if the queue keeps its kernels' output */
    QUEUE_FD_COUNT,
};

static inline struct queue_checkpoint queue_state_load(const struct queue_state *state)
{
    return state->checkpoints[atomic_load(&state->current) & 1];
}

/*
 * Writes the spare checkpoint, and then makes it the current one. The release keeps those stores in
 * order, so a worker that dies in between leaves the old checkpoint.
 */
static inline void queue_state_save(struct queue_state *state, struct queue_checkpoint checkpoint)
{
    uint8_t next = !atomic_load_explicit(&state->current, memory_order_relaxed);
    state->checkpoints[next] = checkpoint;
    atomic_store_explicit(&state->current, next, memory_order_release);
}

/* The last launch or replay that may have begun. */
static inline uint64_t queue_state_last_started(const struct queue_state *state)
{
    uint64_t begun = start_stamps_last_begun(&state->stamps);
    uint64_t unstamped = atomic_load(&state->unstamped);
    return begun > unstamped ? begun : unstamped;
}
