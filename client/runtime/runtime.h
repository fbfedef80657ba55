/*
 * The runtime under the drop-in drivers. It decides when commands reach the device, and who notices
 * that they have ended. Drivers include only this header; start reading the folder here.
 *
 * Enqueueing a command makes an event. The event is first held, until it can be submitted. It is
 * then in flight, until its last job ends, and then it is retired. Each step keeps the queue's
 * order, except that a command may ask to step aside first (aside.h). Usually the enqueue call
 * submits, and whichever thread waits or polls retires.
 *
 * A queue starts a thread only for what would otherwise be left undone: held events, callbacks, and
 * watched events. An event is watched if something depends on its being retired, though the program
 * may never wait for it.
 *
 * Any thread may call any of these functions, with none of the runtime's locks held. queue.h gives
 * the order of those locks. In a forked child, inherited queues fail all that they have and get.
 */
#pragma once

#include "client/runtime/event.h"

/* ---- Contexts ----
 *
 * A context is a group of queues, on any devices, that fail together. It is lost once a command
 * fails after its enqueue call has returned, since memory may then lack what the command should
 * have written. Every later command of the context fails. So do those behind a counter wait, whose
 * signal may never come; their jobs are cancelled when their queue is closed.
 */

/* Is told of a failed job or libxpud call. xpud_last_error() has the reason. */
typedef void runtime_report_fn(void *data, xpud_status status);

/* `report` may be NULL. It is called only while a command is pending. NULL if malloc fails. */
struct runtime_context *runtime_context_new(runtime_report_fn *report, void *data);

/* Accepts NULL. Queues and events keep their context alive. */
void runtime_context_unref(struct runtime_context *context);

/* Returns the failure that lost the context, as far as it has been noticed, or XPUD_OK. */
xpud_status runtime_context_loss(const struct runtime_context *context);

/* Loses the context with `status`, unless it is lost already. */
void runtime_context_lose(struct runtime_context *context, xpud_status status);

/*
 * Waits until no command of a lost context uses plain memory, and none will again. Call it before
 * telling the program of the loss while its commands are pending, since it may then free that
 * memory.
 */
void runtime_context_wait_for_host_work(struct runtime_context *context);

/*
 * Retires what has ended in all of the context's queues, writes what their kernels have printed,
 * and returns runtime_context_loss. Call it before telling the program that any wait has succeeded.
 */
xpud_status runtime_context_poll(struct runtime_context *context);

/* Watches all of the context's pending events, so that each is retired as soon as it ends. */
void runtime_context_watch(struct runtime_context *context);

/*
 * Waits for the context's commands that can end without the program's help, so that they release
 * their memory. Allocations call this when memory is short.
 */
void runtime_context_drain(struct runtime_context *context);

/* Loses the context if any of its pending commands waits for a counter, which ends them. */
void runtime_context_cancel_waits(struct runtime_context *context);

/*
 * Calls `function` once the commands that the context holds now have ended, which is at once if it
 * holds none. The function must not wait for an event. False, without a call, if malloc fails.
 */
bool runtime_context_defer(struct runtime_context *context, void (*function)(void *data),
                           void *data);

/*
 * Waits until the threads of the context's queues have ended, and with them all pending commands.
 * Every queue has been closed.
 */
void runtime_context_wait_for_threads(struct runtime_context *context);

/* ---- Queues ---- */

/* Opens a queue that runs its commands in order on `device`. `options` are copied. */
xpud_status runtime_queue_open(struct runtime_context *context, xpud_context *device,
                               const xpud_queue_options *options, struct runtime_queue **queue);

/*
 * Drops the caller's reference, and never waits for a command. Pending commands still run, and the
 * xpud queue is closed after the last of them, whatever events are kept. Accepts NULL.
 */
void runtime_queue_close(struct runtime_queue *queue);

/*
 * A dormant queue has no xpud queue and no thread while nothing is pending. It still takes
 * commands, but slowly, since it must open an xpud queue for them. Its device must still be open
 * then.
 */
void runtime_queue_set_dormant(struct runtime_queue *queue, bool dormant);

/* Returns a reference to the queue's last event that is not retired, or NULL if it is idle. */
struct runtime_event *runtime_queue_last_event(struct runtime_queue *queue);

/*
 * Waits for all that the queue has now. Returns XPUD_ERROR_NOT_READY after the timeout, which may
 * be 0 or XPUD_FOREVER, and otherwise runtime_context_poll.
 */
xpud_status runtime_queue_wait(struct runtime_queue *queue, uint64_t timeout_ns);

/* ---- Enqueueing ---- */

/*
 * Adds the command to the queue, which takes a reference of its own to it. `event` gets a reference
 * to a new event, unless it is NULL or the call fails.
 *
 * The call never waits for anything that the program has yet to do, unless `may_block` says that
 * the caller is going to wait for the command anyway. It returns an error if the context is already
 * lost, or if the command is refused at once. A refusal leaves the context working, and the command
 * is dropped when the queue is next retired.
 */
xpud_status runtime_enqueue(struct runtime_queue *queue, struct runtime_command *command,
                            bool may_block, struct runtime_event **event);

/*
 * The same for an event that the caller has made, to give it dependencies or to have it timed.
 * After an error the event can only be dropped.
 */
xpud_status runtime_enqueue_event(struct runtime_event *event, struct runtime_command *command,
                                  bool may_block);

/* ---- Waiting for events ---- */

/*
 * Waits until the event has ended, submitting and retiring as needed, and returns its error.
 * Returns XPUD_ERROR_NOT_READY after the timeout, which may be 0 or XPUD_FOREVER.
 */
xpud_status runtime_event_wait(struct runtime_event *event, uint64_t timeout_ns);

/*
 * Takes over the callback, and runs it once the event reaches its state or fails. If the event
 * already has, this thread runs it at once. False if the queue's thread cannot start.
 */
bool runtime_event_add_callback(struct runtime_event *event, struct runtime_callback *callback);

/* Ends a host event, and runs its callbacks. False if it has ended already. */
bool runtime_event_end(struct runtime_event *event, xpud_status error);
