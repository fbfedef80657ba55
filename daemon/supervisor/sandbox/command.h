/* A command line that is being put together. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The words so far. The struct starts zeroed. */
struct sandbox_command {
    char **args; /* ends with NULL */
    size_t count;
    bool incomplete; /* memory ran out, so the command must not be run */
};

/* Appends copies of the words, which end with NULL. */
void command_add(struct sandbox_command *command, ...) __attribute__((sentinel));

void command_add_number(struct sandbox_command *command, unsigned long long number);
void command_fini(struct sandbox_command *command);
