/* Commands that copy a box within a two- or three-dimensional array, for buffers and images. */
#pragma once

#include "client/opencl/commands/transfer.h"

/* The source or destination of a box: in `buffer` or, if that is NULL, at the program's pointer. */
struct box_side {
    cl_mem buffer;
    const void *pointer;
    const size_t *origin; /* a byte, a row and a slice */
    xpud_pitches pitches; /* 0 stands for the least that holds the box */
    size_t start;         /* the offset of the box's first byte; set by box_enqueue_copy */
    size_t span;          /* bytes from there to the end of its last row; likewise */
};

struct box_command {
    struct copy_command copy;
    xpud_region region;
};

/* The bytes from the start of a box that is not empty to the end of its last row. */
size_t box_span(const xpud_region *region, xpud_pitches pitches);

/* Like copy_command_init. Each side's offset is that of the box's first byte. */
void box_command_init(struct box_command *box, const struct enqueue_request *request,
                      struct copy_side destination, struct copy_side source,
                      const xpud_region *region);

/*
 * Checks the sides' bounds, overlap and host access, and enqueues the copy. `size` is in bytes,
 * rows and slices. The caller has checked the request and the buffers' handles.
 */
cl_int box_enqueue_copy(const struct enqueue_request *request, cl_command_type type,
                        struct box_side to, struct box_side from, const size_t *size);
