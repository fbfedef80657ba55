/*
 * Puts a call off until the commands that are held now have ended. libxpud keeps freed memory for
 * the jobs that it has been given, but knows nothing of held commands.
 */
#include <stdlib.h>

#include "client/runtime/queue.h"

/* A command that submits nothing, and follows the held commands of each queue that has some. */
struct deferred_call {
    struct runtime_command command;
    atomic_uint unended; /* its events, and one more while they are being enqueued */
    void (*function)(void *data);
    void *data;
};

static void count_end(struct runtime_command *command)
{
    struct deferred_call *call = CONTAINER_OF(command, struct deferred_call, command);
    if (--call->unended == 0)
        call->function(call->data);
}

static void destroy_call(struct runtime_command *command)
{
    struct deferred_call *call = CONTAINER_OF(command, struct deferred_call, command);
    if (call->unended > 0) /* A queue refused the command. */
        call->function(call->data);
    free(call);
}

static bool holds_commands(struct runtime_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool holds = (queue->held_count > 0 || !list_is_empty(&queue->aside)) && !queue->inherited;
    pthread_mutex_unlock(&queue->lock);
    return holds;
}

bool runtime_context_defer(struct runtime_context *context, void (*function)(void *data),
                           void *data)
{
    struct deferred_call *call = malloc(sizeof *call);
    if (!call)
        return false;
    *call = (struct deferred_call){.unended = 1, .function = function, .data = data};
    runtime_command_init(&call->command, destroy_call);
    call->command.order = RUNTIME_AFTER_EARLIER;
    call->command.ended = count_end;
    for (struct runtime_queue *queue = NULL; (queue = queue_next_busy(context, queue));) {
        if (holds_commands(queue)) {
            call->unended++;
            runtime_enqueue(queue, &call->command, false, NULL);
        }
    }
    if (call->unended > 1)
        runtime_context_watch(context); /* The program may never wait again. */
    count_end(&call->command);
    runtime_command_unref(&call->command);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the last reference frees `call`
    return true;
}
