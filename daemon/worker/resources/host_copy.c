#include "daemon/worker/resources/host_copy.h"

#include <errno.h>
#include <sys/mman.h>

#include "daemon/worker/process/report.h"
#include "proto/base/thread.h"
#include "proto/base/util.h"

/* What passes through a thread's buffer at once. */
#define PIECE_BYTES (4ULL << 20)

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* since Linux 6.1 */
#endif

/* What the threads of one copy share. */
struct progress {
    const struct host_copy *copy;
    atomic_uint next_file;
    atomic_bool lacks_huge_pages;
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

/*
 * Asks for huge pages behind a part of a file that is about to be written. They are several times
 * quicker to get, read and free, and most systems give them to a memfd only in this way.
 */
static bool make_huge_pages(int file, uint64_t offset, size_t size)
{
    for (size_t done = 0; done < size; done += SLAB_UNIT_BYTES) {
        if (pwrite(file, "", 1, (off_t)(offset + done)) != 1) /* a mere hole is left as it is */
            return false;
    }
    void *window =
        mmap(NULL, size + SLAB_UNIT_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (window == MAP_FAILED)
        return false;
    void *start = address_to_pointer(round_up((uintptr_t)window, SLAB_UNIT_BYTES));
    bool made = mmap(start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
                     (off_t)offset) == start &&
                (madvise(start, size, MADV_COLLAPSE) == 0 || errno == EAGAIN);
    munmap(window, size + SLAB_UNIT_BYTES);
    return made;
}

static bool copy_stripe(const struct copier *copier, int file, uint64_t start, uint64_t end,
                        struct failure *failure)
{
    struct progress *progress = copier->progress;
    if (progress->copy->to_host && !atomic_load(&progress->lacks_huge_pages) &&
        !make_huge_pages(file, start, end - start))
        atomic_store(&progress->lacks_huge_pages, true);
    for (uint64_t address = start; address < end; address += PIECE_BYTES) {
        if (!copy_piece(copier, file, address, MIN(end - address, PIECE_BYTES), failure))
            return false;
    }
    return true;
}

/* Copies what belongs in one file. Stops early once another thread has failed. */
static bool copy_file(const struct copier *copier, unsigned index, struct failure *failure)
{
    const struct host_copy *copy = copier->progress->copy;
    for (size_t i = 0; i < copy->range_count; i++) {
        uint64_t address = host_file_next_address(index, copy->ranges[i].start);
        while (address < copy->ranges[i].end && !atomic_load(&copier->progress->failed)) {
            uint64_t end = MIN(round_up(address + 1, HOST_STRIPE_BYTES), copy->ranges[i].end);
            if (!copy_stripe(copier, copy->files[index], address, end, failure))
                return false;
            atomic_store(copy->progressed, true);
            address = host_file_next_address(index, end);
        }
    }
    return true;
}

static void *copy_files(void *data)
{
    const struct copier *copier = data;
    struct progress *progress = copier->progress;
    struct failure failure;
    for (unsigned index; (index = atomic_fetch_add(&progress->next_file, 1)) < HOST_FILE_COUNT;) {
        if (copy_file(copier, index, &failure))
            continue;
        worker_abort_if_lost(&failure);
        if (!atomic_exchange(&progress->failed, true))
            progress->failure = failure;
    }
    return NULL;
}

/* The calling thread copies too, so a thread that cannot start costs only speed. */
static bool copy_through(const struct host_copy *copy, const struct backend_memory *buffers,
                         struct failure *failure)
{
    struct progress progress = {.copy = copy};
    struct copier copiers[HOST_FILE_COUNT] = {{.progress = &progress, .buffer = buffers->address}};
    size_t count = 1;
    for (; count < buffers->size / PIECE_BYTES; count++) {
        struct copier *copier = &copiers[count];
        copier->progress = &progress;
        copier->buffer = buffers->address + count * PIECE_BYTES;
        if (!thread_start(&copier->thread, "xpud-move", copy_files, copier, failure))
            break;
    }
    copy_files(&copiers[0]);
    while (--count > 0)
        pthread_join(copiers[count].thread, NULL);
    *failure = progress.failure;
    return !atomic_load(&progress.failed);
}

static uint64_t choose_buffer_bytes(const struct host_copy *copy)
{
    uint64_t total = 0;
    for (size_t i = 0; i < copy->range_count; i++)
        total += copy->ranges[i].end - copy->ranges[i].start;
    return MIN(total / HOST_STRIPE_BYTES + 2, HOST_FILE_COUNT) * PIECE_BYTES;
}

bool host_copy_run(const struct host_copy *copy, struct failure *failure)
{
    const struct worker_device *device = copy->device;
    struct backend_memory buffers = {.size = choose_buffer_bytes(copy)};
    const size_t mapped_bytes = buffers.size + SLAB_UNIT_BYTES;
    void *mapping =
        mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return fail_no_memory(failure);
    madvise(mapping, mapped_bytes, MADV_HUGEPAGE); /* which are quicker to pin */
    buffers.address = round_up((uintptr_t)mapping, SLAB_UNIT_BYTES);
    bool copied = device->backend->memory_import(device->handle, &buffers, failure);
    if (copied) {
        copied = copy_through(copy, &buffers, failure);
        device->backend->memory_release(device->handle, &buffers);
    }
    munmap(mapping, mapped_bytes);
    return copied;
}
