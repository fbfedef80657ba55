/*
 * Gives a context's spare slabs back: each once it has gone unused for a while, and all at once
 * when the daemon needs them for another context. That takes a thread, since a program may make no
 * calls; it starts at the first free, and sleeps while there is nothing to give.
 */
#pragma once

#include <pthread.h>
#include <xpud.h>

#include "proto/transport/spare_page.h"

/* Under the context's lock. */
struct trimmer {
    uint64_t idle_ns;
    uint64_t leaving_bytes;  /* of slabs outside the pool that are on their way to the daemon */
    struct spare_page *page; /* NULL until the first lease or free */
    int page_fd;             /* -1 once the daemon has it, or while a lease takes it there */
    pthread_t thread;
    bool started;
    bool asleep;
    bool stopping;
};

/* `idle_ns` is as in xpud_context_options. */
void trimmer_init(struct trimmer *trimmer, uint64_t idle_ns);

/* The context's lock is held for these four. */

/* Sets `*page_fd` to the descriptor that a lease is to send along, or to -1. */
bool trimmer_before_lease(struct trimmer *trimmer, int *page_fd, struct failure *failure);
void trimmer_after_lease(struct trimmer *trimmer, int page_fd, bool succeeded);

/* Something was freed. */
void trimmer_note_work(xpud_context *context);

/* Lets the daemon see how much is spare now. */
void trimmer_publish(xpud_context *context);

/* The lock is not held. */
void trimmer_stop(xpud_context *context);
