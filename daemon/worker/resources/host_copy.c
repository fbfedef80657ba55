#include "daemon/worker/resources/host_copy.h"

#include <errno.h>
#include <sys/mman.h>

#include "daemon/worker/process/report.h"
#include "proto/base/thread.h"
#include "proto/base/util.h"

/* More than there are files, so that some threads use the cores while others wait for the bus. */
#define MOST_THREADS 24

/* What passes through a thread's buffer at once. */
#define PIECE_BYTES (4ULL << 20)

/* What the threads of one copy share. */
struct progress {
    const struct host_copy *copy;
    struct host_stripes stripes;
    atomic_size_t next_stripe;
    atomic_bool failed;
    struct failure failure; /* written by the thread that sets `failed` */
};

struct copier {
    struct progress *progress;
    uint64_t buffer; /* the address of PIECE_BYTES of pinned memory */
    pthread_t thread;
};

static bool transfer_with_file(const struct copier *copier, int file, uint64_t address, size_t size,
                               struct failure *failure)
{
    for (size_t done = 0; done < size;) {
        void *bytes = address_to_pointer(copier->buffer + done);
        off_t offset = (off_t)(address + done);
        ssize_t count = copier->progress->copy->to_host ? pwrite(file, bytes, size - done, offset)
                                                        : pread(file, bytes, size - done, offset);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return fail_errno(failure, "cannot copy to or from the host's memory");
    }
    return true;
}

static bool copy_piece(const struct copier *copier, int file, uint64_t address, size_t size,
                       struct failure *failure)
{
    const struct host_copy *copy = copier->progress->copy;
    const struct worker_device *device = copy->device;
    if (copy->to_host)
        return device->backend->memory_copy(device->handle, copier->buffer, address, size,
                                            failure) &&
               transfer_with_file(copier, file, address, size, failure);
    return transfer_with_file(copier, file, address, size, failure) &&
           device->backend->memory_copy(device->handle, address, copier->buffer, size, failure);
}

static bool copy_stripe(const struct copier *copier, const struct host_stripe *stripe,
                        struct failure *failure)
{
    struct progress *progress = copier->progress;
    if (progress->copy->to_host)
        host_stripes_make_huge_pages(&progress->stripes, stripe);
    for (size_t done = 0; done < stripe->size; done += PIECE_BYTES) {
        if (!copy_piece(copier, stripe->file, stripe->address + done,
                        MIN(stripe->size - done, PIECE_BYTES), failure))
            return false;
    }
    atomic_store(progress->copy->progressed, true);
    return true;
}

/* Returns NULL once all are taken, or a thread has failed. */
static const struct host_stripe *take_stripe(struct progress *progress)
{
    size_t index = atomic_fetch_add(&progress->next_stripe, 1);
    if (index >= progress->stripes.count || atomic_load(&progress->failed))
        return NULL;
    return &progress->stripes.all[index];
}

static void *copy_stripes(void *data)
{
    const struct copier *copier = data;
    struct progress *progress = copier->progress;
    struct failure failure;
    for (const struct host_stripe *stripe; (stripe = take_stripe(progress));) {
        if (copy_stripe(copier, stripe, &failure))
            continue;
        worker_abort_if_lost(&failure);
        if (!atomic_exchange(&progress->failed, true))
            progress->failure = failure;
    }
    return NULL;
}

/* The calling thread copies too, so a thread that cannot start costs only speed. */
static bool copy_through(struct progress *progress, const struct backend_memory *buffers,
                         struct failure *failure)
{
    struct copier copiers[MOST_THREADS] = {{.progress = progress, .buffer = buffers->address}};
    size_t count = 1;
    for (; count < buffers->size / PIECE_BYTES; count++) {
        struct copier *copier = &copiers[count];
        copier->progress = progress;
        copier->buffer = buffers->address + count * PIECE_BYTES;
        if (!thread_start(&copier->thread, "xpud-move", copy_stripes, copier, failure))
            break;
    }
    copy_stripes(&copiers[0]);
    while (--count > 0)
        pthread_join(copiers[count].thread, NULL);
    *failure = progress->failure;
    return !atomic_load(&progress->failed);
}

/* Pinning takes time too, so a small copy gets few buffers, and as few threads. */
static uint64_t choose_buffer_bytes(const struct host_copy *copy)
{
    uint64_t total = 0;
    for (size_t i = 0; i < copy->range_count; i++)
        total += copy->ranges[i].end - copy->ranges[i].start;
    return MIN(total / HOST_STRIPE_BYTES + 2, MOST_THREADS) * PIECE_BYTES;
}

static bool pin_buffers_and_copy(struct progress *progress, struct failure *failure)
{
    const struct worker_device *device = progress->copy->device;
    struct backend_memory buffers = {.size = choose_buffer_bytes(progress->copy)};
    const size_t mapped_bytes = buffers.size + SLAB_UNIT_BYTES;
    void *mapping =
        mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return fail_no_memory(failure);
    madvise(mapping, mapped_bytes, MADV_HUGEPAGE); /* which are quicker to pin */
    buffers.address = round_up((uintptr_t)mapping, SLAB_UNIT_BYTES);
    bool copied = device->backend->memory_import(device->handle, &buffers, failure);
    if (copied) {
        copied = copy_through(progress, &buffers, failure);
        device->backend->memory_release(device->handle, &buffers);
    }
    munmap(mapping, mapped_bytes);
    return copied;
}

bool host_copy_run(const struct host_copy *copy, struct failure *failure)
{
    struct progress progress = {.copy = copy};
    if (!host_stripes_init(&progress.stripes, copy->files, copy->ranges, copy->range_count,
                           failure))
        return false;
    if (copy->to_host)
        host_stripes_map(&progress.stripes);
    bool copied = pin_buffers_and_copy(&progress, failure);
    host_stripes_fini(&progress.stripes);
    return copied;
}
