#include "client/lib/queue/output.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/base/error.h"
#include "client/lib/queue/queue.h"
#include "proto/base/thread.h"

#define PIECE_BYTES (16U << 10)

static_assert(XPUD_OUTPUT_BYTES == LIMIT_OUTPUT_BYTES, "the header states the protocol's limit");

void output_init(struct output *output)
{
    pthread_cond_init(&output->changed, NULL);
}

static bool make_room(struct output *output, size_t size)
{
    if (size <= output->capacity - output->size)
        return true;
    size_t unread = output->size - output->read;
    char *text = malloc(2 * (unread + size));
    if (!text)
        return false;
    if (unread > 0)
        memcpy(text, output->text + output->read, unread);
    free(output->text);
    output->text = text;
    output->capacity = 2 * (unread + size);
    output->size = unread;
    output->read = 0;
    return true;
}

void output_collect(xpud_queue *queue)
{
    struct output *output = &queue->output;
    struct queue_output *source = queue->lane->output;
    char piece[PIECE_BYTES];
    for (size_t size; source && (size = queue_output_read(source, piece, sizeof piece)) > 0;) {
        if (make_room(output, size)) {
            memcpy(output->text + output->size, piece, size);
            output->size += size;
        } else {
            output->incomplete = true;
        }
    }
}

static void *collect_as_jobs_end(void *data)
{
    xpud_queue *queue = data;
    struct output *output = &queue->output;
    pthread_mutex_lock(&queue->lock);
    while (!output->stopping) {
        /* A job's text is there before its end shows. */
        uint64_t completed = completion_count(queue->lane->page);
        output_collect(queue);
        if (completed >= output->last_printing || lane_has_ended(queue->lane)) {
            pthread_cond_wait(&output->changed, &queue->lock);
            continue;
        }
        struct lane *lane = lane_ref(queue->lane);
        pthread_mutex_unlock(&queue->lock);
        lane_wait(lane, completed + 1, UINT64_MAX);
        lane_unref(lane);
        pthread_mutex_lock(&queue->lock);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

bool output_prepare(xpud_queue *queue, struct failure *failure)
{
    struct output *output = &queue->output;
    if (!queue->options.keep_output)
        return true;
    pthread_mutex_lock(&queue->lock);
    if (!output->started)
        output->started =
            thread_start(&output->thread, "xpud-output", collect_as_jobs_end, queue, failure);
    bool started = output->started;
    pthread_mutex_unlock(&queue->lock);
    return started;
}

void output_expect(xpud_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->output.last_printing = queue->submitted;
    pthread_cond_signal(&queue->output.changed);
    pthread_mutex_unlock(&queue->lock);
}

void output_fini(xpud_queue *queue)
{
    struct output *output = &queue->output;
    pthread_mutex_lock(&queue->lock);
    output->stopping = true;
    pthread_cond_signal(&output->changed);
    pthread_mutex_unlock(&queue->lock);
    if (output->started)
        pthread_join(output->thread, NULL);
    pthread_cond_destroy(&output->changed);
    free(output->text);
}

/* The queue's lock is held. */
static bool read_text(struct output *output, char *buffer, size_t capacity, size_t *size,
                      struct failure *failure)
{
    if (output->incomplete) {
        output->incomplete = false;
        return fail(failure, OUT_OF_MEMORY, "there was no memory for some of the kernels' output");
    }
    *size = MIN(capacity, output->size - output->read);
    if (*size > 0)
        memcpy(buffer, output->text + output->read, *size);
    output->read += *size;
    return true;
}

xpud_status xpud_queue_read_output(xpud_queue *queue, char *buffer, size_t capacity, size_t *size)
{
    if (size)
        *size = 0;
    if (!queue || !buffer || !size)
        return error_null();
    struct failure failure;
    if (!link_check_owner(queue->context->connection->link, &failure))
        return error_report(&failure);
    pthread_mutex_lock(&queue->lock);
    output_collect(queue);
    bool ok = read_text(&queue->output, buffer, capacity, size, &failure);
    pthread_mutex_unlock(&queue->lock);
    return error_unless(ok, &failure);
}
