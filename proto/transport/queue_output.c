/* Each side releases its own cursor after copying, and acquires the other's before. */
#include "proto/transport/queue_output.h"

#include <assert.h>
#include <string.h>

#include "proto/base/util.h"

static_assert(offsetof(struct queue_output, written) == 0, "layout 1");
static_assert(offsetof(struct queue_output, read) == 64, "layout 1");
static_assert(offsetof(struct queue_output, data) == 4096, "layout 1");
static_assert(sizeof(struct queue_output) == 4096 + (1 << 20), "layout 1");

void queue_output_write(struct queue_output *output, const char *text, size_t size)
{
    uint64_t written = atomic_load_explicit(&output->written, memory_order_relaxed);
    uint64_t unread = written - atomic_load_explicit(&output->read, memory_order_acquire);
    if (unread >= sizeof output->data)
        return;
    size = MIN(size, sizeof output->data - unread);
    size_t start = written % sizeof output->data;
    size_t before_end = MIN(size, sizeof output->data - start);
    memcpy(output->data + start, text, before_end);
    memcpy(output->data, text + before_end, size - before_end);
    atomic_store_explicit(&output->written, written + size, memory_order_release);
}

bool queue_output_is_empty(const struct queue_output *output)
{
    return atomic_load(&output->read) == atomic_load(&output->written);
}

size_t queue_output_read(struct queue_output *output, char *buffer, size_t capacity)
{
    uint64_t read = atomic_load_explicit(&output->read, memory_order_relaxed);
    uint64_t unread = atomic_load_explicit(&output->written, memory_order_acquire) - read;
    size_t size = MIN(unread, capacity);
    if (size == 0 || unread > sizeof output->data)
        return 0;
    size_t start = read % sizeof output->data;
    size_t before_end = MIN(size, sizeof output->data - start);
    memcpy(buffer, output->data + start, before_end);
    memcpy(buffer + before_end, output->data, size - before_end);
    atomic_store_explicit(&output->read, read + size, memory_order_release);
    return size;
}
