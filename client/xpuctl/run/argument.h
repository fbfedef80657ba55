/* One ARG of `xpuctl run`: what its word says, and whether that suits the kernel's parameter. */
#pragma once

#include <xpud.h>

#include "client/xpuctl/output/output_file.h"
#include "client/xpuctl/run/npy_stream.h"

#define ARGUMENT_VALUE_BYTES 128 /* the size of a long16, the largest value */

struct run_argument {
    enum argument_kind {
        ARGUMENT_NUMBER,
        ARGUMENT_LOCAL,
        ARGUMENT_IN,
        ARGUMENT_INOUT,
        ARGUMENT_OUT,
    } kind;
    const char *word;
    const char *path; /* set for the three kinds of buffer */
    struct npy_header array;
    uint64_t local_bytes;
    uint8_t value[ARGUMENT_VALUE_BYTES];
    struct npy_stream input; /* its fd is -1 unless it is open */
    struct output_file *output;
    void *buffer; /* on the device */
};

/* Parses an argument's word, and opens nothing. Always follow with argument_fini. */
bool argument_init(struct run_argument *argument, const char *word, struct failure *failure);
void argument_fini(struct run_argument *argument);

/* Reads the header of the argument's input file, and checks that its output can be written. */
bool argument_open(struct run_argument *argument, struct output_set *outputs,
                   struct failure *failure);

/* Checks the argument against the kernel's parameter, and converts a number to its type. */
bool argument_bind(struct run_argument *argument, const xpud_param_info *param,
                   struct failure *failure);
