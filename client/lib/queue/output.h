/*
 * Collects what a queue's kernels print. So that no text is dropped, the worker starts a job that
 * may print only once the earlier text has been taken out of shared memory. The program may be
 * waiting for that very job, so a thread takes the text, and keeps it until the program reads it.
 */
#pragma once

#include <pthread.h>

#include "client/lib/queue/ring_connection.h"

struct kernel_output {
    pthread_mutex_t *lock;        /* the queue's; it guards all of this struct */
    bool wanted;                  /* the queue was opened with keep_output */
    struct ring_connection *ring; /* the queue's current one, borrowed */

    char *text;
    size_t size;
    size_t read; /* how much of `text` the program has read */
    size_t capacity;
    bool incomplete; /* there was no memory for some text, and the program has not been told */

    uint64_t last_printing; /* the sequence number of the last job that may print */
    pthread_cond_t changed;
    pthread_t thread;
    bool started;
    bool stopping;
};

void kernel_output_init(struct kernel_output *output, pthread_mutex_t *lock,
                        struct ring_connection *ring, bool wanted);

/* Takes the old ring connection's last text, and goes on with `fresh`. The queue's lock is held. */
void kernel_output_switch(struct kernel_output *output, struct ring_connection *fresh);

/* ---- Without the queue's lock ---- */

/* Ends the thread. The queue's jobs must have ended. */
void kernel_output_fini(struct kernel_output *output);

/* Starts the thread if need be. Call this before submitting a job that may print. */
bool kernel_output_prepare(struct kernel_output *output, struct failure *failure);

/* Has the thread collect text until job `sequence`, which was just submitted, has ended. */
void kernel_output_expect(struct kernel_output *output, uint64_t sequence);

/* Moves up to `capacity` bytes of the text into `buffer`. */
bool kernel_output_read(struct kernel_output *output, char *buffer, size_t capacity, size_t *size,
                        struct failure *failure);
