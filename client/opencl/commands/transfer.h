/* Commands that copy or fill one run of bytes, which buffers, maps and SVM have in common. */
#pragma once

#include "client/opencl/schedule/command.h"

/* One side of a copy: a place in a buffer, or else a pointer of the program's. */
struct place {
    cl_mem buffer;
    size_t offset;
    const void *pointer;
};

struct copy {
    struct command command;
    char *const *destination; /* each points to the address of a use, or into `pointers` */
    char *const *source;
    char *pointers[2];
    size_t size;
};

/* Makes a command that has room for two uses copy so many bytes of each side. */
void copy_init(struct copy *copy, const struct request *request, struct place destination,
               size_t destination_size, struct place source, size_t source_size);

/* The arguments of these two have been checked. */
cl_int transfer_enqueue_copy(const struct request *request, cl_command_type type,
                             struct place destination, struct place source, size_t size);
cl_int transfer_enqueue_fill(const struct request *request, cl_command_type type,
                             struct place destination, const void *pattern, size_t pattern_size,
                             size_t size);

/* `start` is an offset or an address. */
bool transfer_fill_is_valid(const void *pattern, size_t pattern_size, size_t start, size_t size);

bool transfer_ranges_overlap(size_t one, size_t other, size_t size);
bool transfer_migration_is_valid(cl_mem_migration_flags flags);
bool transfer_map_is_valid(cl_map_flags flags);
