/*
 * Shared memory that migrates. On a discrete device, a large shared block moves to the device for
 * the jobs that may use it, and stays there. When the host touches a part of it, that part comes
 * back. Start reading this folder here.
 *
 * A touch is a page fault, which the library of client/preload/ catches. In a process without that
 * library, and wherever else a block cannot migrate, it stays in host pages.
 *
 * Any thread may call these functions. They cost next to nothing while no block migrates.
 */
#pragma once

#include <xpud.h>

#include "proto/base/list.h"

/* Allocates XPUD_MEMORY_SHARED, which migrates if it can. `alignment` may be 0. */
xpud_status migration_alloc(xpud_context *context, size_t size, size_t alignment, void **pointer);

/* Replaces xpud_free, for a block of any kind. */
xpud_status migration_free(xpud_context *context, void *pointer);

/* Whether `pointer` lies in a migrating block of any context. A signal handler may call this. */
bool migration_manages(const void *pointer);

/* Call this before the last xpud_context_close. */
void migration_forget_context(xpud_context *context);

/* Call this before xpud_queue_close, for a queue whose jobs have ended. */
void migration_forget_queue(xpud_queue *queue);

/* A range that a copy, a fill or a prefetch uses. It may be memory of any kind. */
struct migration_range {
    const void *start;
    size_t size; /* for a region, from its first byte to its last */
    bool is_written;
};

/* The memory that a command's jobs use. A prefetch has one range, and submits nothing. */
struct migration_access {
    struct migration_range ranges[2];
    bool is_kernel; /* so it may use any block of its context */
    const xpud_arg *args;
    size_t arg_count;
};

/* One submission of a command. */
struct migration_job {
    xpud_queue *queue;
    const struct migration_access *access;
    bool is_behind_wait; /* an earlier job of the queue may still wait for the program */

    /* Private; leave zero. */
    bool is_tracked;
    struct list uses;
};

/*
 * Moves what the job may use to where it needs it. After XPUD_OK, submit the job, and then call
 * migration_end_job whether that worked or not.
 *
 * The host may write a block until the job's turn comes, so nothing moves for a job that is behind
 * a wait. If it may use a migrating block, this returns XPUD_ERROR_NOT_READY: hold the command
 * until the queue's waits are over, and call again.
 */
xpud_status migration_begin_job(struct migration_job *job);

/* `event` is that of the submitted job, or zeros if there is none. A second call does nothing. */
void migration_end_job(struct migration_job *job, xpud_event event);

/* How much of a block comes back when the host touches it. */
enum migration_advice {
    MIGRATION_ADVICE_NONE,          /* a little, and more as the host goes through the block */
    MIGRATION_ADVICE_PREFER_DEVICE, /* as little as possible */
    MIGRATION_ADVICE_PREFER_HOST,   /* all of it; also for a block that is mostly read */
};

/* Sets the advice for the block that holds `pointer`. Other memory is ignored. */
void migration_advise(const void *pointer, enum migration_advice advice);
