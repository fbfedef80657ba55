#include "client/xpuctl/run/array_transfer.h"

#include <stdlib.h>

#include "client/xpuctl/base/library.h"
#include "client/xpuctl/output/progress.h"
#include "proto/base/util.h"

/* A multiple of every element's size, the 12 and 24 bytes of extended precision among them. */
#define STAGING_BYTES (12U << 20)

void array_transfer_fini(struct array_transfer *transfer)
{
    free(transfer->plain);
}

static bool make_staging(struct array_transfer *transfer, size_t size, struct failure *failure)
{
    transfer->staging_bytes = size;
    xpud_status status = xpud_alloc(transfer->context, XPUD_MEMORY_HOST, size, &transfer->staging);
    if (status != XPUD_ERROR_OUT_OF_MEMORY)
        return library_ok(status, failure);
    transfer->staging = transfer->plain = malloc(size);
    return transfer->plain || fail_no_memory(failure);
}

static bool copy_and_wait(const struct array_transfer *transfer, void *destination,
                          const void *source, size_t size, struct failure *failure)
{
    return library_ok(xpud_copy(transfer->queue, destination, source, size, NULL), failure) &&
           library_ok(xpud_queue_wait(transfer->queue, XPUD_FOREVER), failure);
}

static bool upload(const struct array_transfer *transfer, struct run_argument *argument,
                   struct failure *failure)
{
    /* An empty array still gets an address, since a kernel may take NULL to mean "none". */
    size_t total = argument->array.data_bytes;
    if (!library_ok(
            xpud_alloc(transfer->context, XPUD_MEMORY_DEVICE, MAX(total, 1), &argument->buffer),
            failure))
        return false;
    if (argument->kind == ARGUMENT_OUT) {
        uint8_t zero = 0;
        return total == 0 ||
               library_ok(xpud_fill(transfer->queue, argument->buffer, &zero, 1, total, NULL),
                          failure);
    }

    for (size_t done = 0; done < total; done += transfer->staging_bytes) {
        size_t size = MIN(total - done, transfer->staging_bytes);
        progress_set_bytes(done, total);
        if (!npy_stream_read(&argument->input, transfer->staging, size, failure) ||
            !copy_and_wait(transfer, (char *)argument->buffer + done, transfer->staging, size,
                           failure))
            return false;
    }
    npy_stream_fini(&argument->input);
    return true;
}

bool array_transfer_upload(struct array_transfer *transfer, struct run_argument *arguments,
                           size_t count, struct failure *failure)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = MAX(largest, arguments[i].array.data_bytes);
    if (largest > 0 && !make_staging(transfer, MIN(largest, STAGING_BYTES), failure))
        return false;

    for (size_t i = 0; i < count; i++) {
        if (!arguments[i].path)
            continue;
        progress_begin(arguments[i].kind == ARGUMENT_OUT ? "Allocating" : "Reading",
                       arguments[i].path);
        bool ok = upload(transfer, &arguments[i], failure);
        progress_end();
        if (!ok) {
            failure_prefix(failure, "%s", arguments[i].path);
            return false;
        }
    }
    return true;
}

static bool download(const struct array_transfer *transfer, const struct run_argument *argument,
                     struct failure *failure)
{
    struct npy_stream stream;
    size_t total = argument->array.data_bytes;
    bool ok = npy_stream_init_write(&stream, argument->output->fd, &argument->array, failure);
    for (size_t done = 0; ok && done < total; done += transfer->staging_bytes) {
        size_t size = MIN(total - done, transfer->staging_bytes);
        progress_set_bytes(done, total);
        ok = copy_and_wait(transfer, transfer->staging, (char *)argument->buffer + done, size,
                           failure) &&
             npy_stream_write(&stream, transfer->staging, size, failure);
    }
    progress_set_bytes(total, total);
    npy_stream_fini(&stream);
    if (!ok)
        failure_prefix(failure, "%s", argument->path);
    return ok;
}

bool array_transfer_download(const struct array_transfer *transfer,
                             const struct run_argument *arguments, size_t count,
                             struct failure *failure)
{
    for (size_t i = 0; i < count; i++) {
        struct output_file *output = arguments[i].output;
        if (!output)
            continue;
        progress_begin("Writing", arguments[i].path);
        bool ok = output_file_open(output, failure) && download(transfer, &arguments[i], failure) &&
                  output_file_close(output, failure);
        progress_end();
        if (!ok)
            return false;
    }
    return true;
}
