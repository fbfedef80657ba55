/* A module's build options, checked against the list of those that are allowed. */
#pragma once

#include "proto/base/failure.h"

#define OPTIONS_LIMIT 1024
#define OPTIONS_LIMIT_BYTES (64U << 10)

struct build_options {
    char *words[OPTIONS_LIMIT]; /* for clang -cc1, each value joined to its option */
    size_t count;
    const char *standard; /* as in "-cl-std=CL1.2" */
    const char *version;  /* the definition of __OPENCL_VERSION__ that goes with it */
};

/* The caller ends with options_fini, also on failure. */
bool options_parse(char *const *words, size_t count, struct build_options *options,
                   struct failure *failure);

void options_fini(struct build_options *options);
