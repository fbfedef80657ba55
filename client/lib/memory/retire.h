/*
 * Orders freeing after submitted work. A freed block or unloaded module is first retired. Retired
 * things are gathered into a batch, at which moment each queue notes its last job; when all those
 * jobs have ended, the batch is released. One batch at a time keeps this to a number per queue.
 *
 * The context's lock is held in each of these.
 */
#pragma once

#include "client/lib/queue/ring_connection.h"

/* Part of something other than a pool's block. */
struct retiree {
    struct list node;
    void (*release)(struct retiree *retiree);
};

bool retire_block(xpud_context *context, uint64_t address);
void retire_object(xpud_context *context, struct retiree *retiree,
                   void (*release)(struct retiree *retiree));

/* For a queue that is closing. Nothing is released while its lane has a runaway job. */
void retire_watch_lane(xpud_context *context, struct lane *lane);

/* For a context that is closing, whose memory the daemon guards from here on. */
void retire_forget_lanes(xpud_context *context);

/* Releases what it can without waiting. True if nothing is left. */
bool retire_collect(xpud_context *context);
