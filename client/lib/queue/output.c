#include "client/lib/queue/output.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/thread.h"
#include "proto/limits.h"

#define PIECE_BYTES (16U << 10)

static_assert(XPUD_OUTPUT_BYTES == LIMIT_OUTPUT_BYTES, "the header states the protocol's limit");

void kernel_output_init(struct kernel_output *output, pthread_mutex_t *lock,
                        struct ring_connection *ring, bool wanted)
{
    *output = (struct kernel_output){.lock = lock, .wanted = wanted, .ring = ring};
    pthread_cond_init(&output->changed, NULL);
}

static bool make_room(struct kernel_output *output, size_t size)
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

/* Takes all the text that is in shared memory now. The queue's lock is held. */
static void collect_text(struct kernel_output *output)
{
    struct queue_output *source = output->ring->output;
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

void kernel_output_switch(struct kernel_output *output, struct ring_connection *fresh)
{
    collect_text(output);
    output->ring = fresh;
}

static void *collect_as_jobs_end(void *data)
{
    struct kernel_output *output = data;
    pthread_mutex_lock(output->lock);
    while (!output->stopping) {
        /* Count first: the worker writes a job's text before it counts the job as completed. */
        uint64_t completed = completion_count(output->ring->page);
        collect_text(output);
        if (completed >= output->last_printing || ring_connection_has_ended(output->ring)) {
            pthread_cond_wait(&output->changed, output->lock);
            continue;
        }
        struct ring_connection *ring = ring_connection_ref(output->ring);
        pthread_mutex_unlock(output->lock);
        ring_connection_wait(ring, completed + 1, UINT64_MAX);
        ring_connection_unref(ring);
        pthread_mutex_lock(output->lock);
    }
    pthread_mutex_unlock(output->lock);
    return NULL;
}

bool kernel_output_prepare(struct kernel_output *output, struct failure *failure)
{
    if (!output->wanted)
        return true;
    pthread_mutex_lock(output->lock);
    if (!output->started)
        output->started =
            thread_start(&output->thread, "xpud-output", collect_as_jobs_end, output, failure);
    bool started = output->started;
    pthread_mutex_unlock(output->lock);
    return started;
}

void kernel_output_expect(struct kernel_output *output, uint64_t sequence)
{
    pthread_mutex_lock(output->lock);
    output->last_printing = MAX(output->last_printing, sequence);
    pthread_cond_signal(&output->changed);
    pthread_mutex_unlock(output->lock);
}

void kernel_output_fini(struct kernel_output *output)
{
    pthread_mutex_lock(output->lock);
    output->stopping = true;
    pthread_cond_signal(&output->changed);
    pthread_mutex_unlock(output->lock);
    if (output->started)
        pthread_join(output->thread, NULL);
    pthread_cond_destroy(&output->changed);
    free(output->text);
}

/* Moves collected text into the program's buffer. The queue's lock is held. */
static bool read_text(struct kernel_output *output, char *buffer, size_t capacity, size_t *size,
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

bool kernel_output_read(struct kernel_output *output, char *buffer, size_t capacity, size_t *size,
                        struct failure *failure)
{
    pthread_mutex_lock(output->lock);
    collect_text(output);
    bool ok = read_text(output, buffer, capacity, size, failure);
    pthread_mutex_unlock(output->lock);
    return ok;
}
