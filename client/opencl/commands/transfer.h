/* Commands that copy or fill one contiguous range, for buffers, maps and SVM alike. */
#pragma once

#include "client/opencl/commands/enqueue.h"

/*
 * A source or destination: an offset in `buffer` or, if that is NULL, from the program's pointer.
 */
struct copy_side {
    cl_mem buffer;
    size_t offset;
    const void *pointer;
};

struct copy_command {
    struct opencl_command command;
    /* Where each address will be when the command runs: in a buffer use, or in `pointers`. */
    char *const *destination;
    char *const *source;
    char *pointers[2];
    size_t size;
    bool updates_host_pointer; /* it copies a CL_MEM_USE_HOST_PTR buffer to that pointer */
};

/*
 * Sets up a command, which has room for two buffer uses, to copy `source_size` bytes. The two sizes
 * say how far each side reaches, and differ only for a rectangle.
 */
void copy_command_init(struct copy_command *copy, const struct enqueue_request *request,
                       struct copy_side destination, size_t destination_size,
                       struct copy_side source, size_t source_size);

/*
 * Returns the `status` of the command's copy, or XPUD_OK if the copy was not needed. A buffer's
 * host pointer may be read-only memory, which is right for as long as no command changes the
 * buffer.
 */
xpud_status copy_command_excuse(const struct copy_command *copy, xpud_queue *queue,
                                const xpud_region *region, xpud_status status);

/* Each enqueues a command whose arguments the caller has checked. */
cl_int transfer_enqueue_copy(const struct enqueue_request *request, cl_command_type type,
                             struct copy_side destination, struct copy_side source, size_t size);
cl_int transfer_enqueue_fill(const struct enqueue_request *request, cl_command_type type,
                             struct copy_side destination, const void *pattern, size_t pattern_size,
                             size_t size);

/* Checks a fill's pattern and alignment. `start` is an offset in a buffer, or an address. */
bool transfer_fill_is_valid(const void *pattern, size_t pattern_size, size_t start, size_t size);

bool transfer_ranges_overlap(size_t one, size_t other, size_t size);
bool transfer_migration_is_valid(cl_mem_migration_flags flags);
bool transfer_map_is_valid(cl_map_flags flags);
