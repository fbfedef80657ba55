/*
 * What a compiler gives the driver for each kernel: a function that runs one work-group, and a
 * description of the arguments and the memory that it needs. The code that runs kernels knows
 * nothing else of the compiler.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The stack that a work-group may take. Only the pages that a kernel touches become memory. */
#define GROUP_STACK_LIMIT_BYTES (64ULL << 20)

/* That of the widest type, double16. Each block of local memory has it. */
#define KERNEL_MAX_ALIGNMENT 128

/* What a work-group knows of its launch. Compiled code depends on this layout. */
struct group_context {
    size_t group_count[3];
    size_t offset[3];
    size_t group_size[3];
    char *print_buffer; /* printf appends its text here, and drops what does not fit */
    uint32_t *printed_bytes;
    uint32_t print_capacity;
    uint32_t dimensions;
};

/*
 * Runs every work-item of the group at (x, y, z). `arguments` holds the address of each parameter's
 * value. The value for local memory is the address of a block that no other running group uses.
 */
typedef void work_group_fn(void **arguments, struct group_context *context, size_t x, size_t y,
                           size_t z);

enum param_kind {
    PARAM_VALUE,
    PARAM_POINTER,
    PARAM_LOCAL,
    PARAM_UNSUPPORTED, /* an image or a sampler, which no argument fits */
};

struct param {
    enum param_kind kind;
    size_t bytes; /* of a value or a local variable; 0 if the compiler does not know */
};

struct kernel_code {
    char *name;
    size_t required_group[3]; /* zeros if it requires none */
    size_t max_group_size;
    size_t group_multiple;
    uint64_t private_bytes; /* for one work-item */
    uint64_t local_bytes;   /* of its local variables together */
    bool flushes_denormals;

    /* The parameters of the source come first. Each local variable is one more, of local memory. */
    struct param *params;
    uint32_t param_count;
    uint32_t local_variable_count;
};
