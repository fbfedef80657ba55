/*
 * What a queue's kernels have printed. The worker starts a job that prints only once the text
 * before it has been taken from the lane, so none is dropped. The program may be waiting for that
 * very job, so a thread of the queue's own takes the text, and keeps it until the program reads it.
 */
#pragma once

#include "client/lib/queue/ring_connection.h"

/* Under the queue's lock. The thread starts with the first job that may print. */
struct output {
    char *text;
    size_t size;
    size_t read; /* of `size`, by the program */
    size_t capacity;
    bool incomplete; /* there was no memory for some text, and the program has not been told */

    uint64_t last_printing; /* the last job that may print */
    pthread_cond_t changed;
    pthread_t thread;
    bool started;
    bool stopping;
};

void output_init(struct output *output);

/* Once the queue's jobs have ended. Its lock is not held. */
void output_fini(xpud_queue *queue);

/* Before and after submitting a job that may print. The queue's lock is not held. */
bool output_prepare(xpud_queue *queue, struct failure *failure);
void output_expect(xpud_queue *queue);

/* Takes the text that the queue's present lane has. The queue's lock is held. */
void output_collect(xpud_queue *queue);
