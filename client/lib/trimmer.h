/*
 * Gives a context's unused slabs back once it has been idle. That takes a thread, since an idle
 * program makes no calls; it starts at the first free, and sleeps while there is nothing to give.
 */
#pragma once

#include <pthread.h>
#include <xpud.h>

/* Under the context's lock. */
struct trimmer {
    uint64_t idle_ns;
    uint64_t activity; /* counts allocations and frees */
    pthread_t thread;
    pthread_cond_t wake;
    bool started;
    bool asleep;
    bool stopping;
};

/* `idle_ns` is as in xpud_context_options. */
void trimmer_init(struct trimmer *trimmer, uint64_t idle_ns);

/* Something was freed. The context's lock is held. */
void trimmer_note_work(xpud_context *context);

/* The lock is not held. */
void trimmer_stop(xpud_context *context);
