/*
 * The command line. It is not read with getopt_long, which takes -2.5 for options, cannot pass on
 * -cl-mad-enable, and accepts abbreviations that a later option would make ambiguous.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "proto/base/failure.h"

enum option_id {
    OPTION_SOCKET,
    OPTION_JSON,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_GLOBAL,
    OPTION_LOCAL,
    OPTION_DEVICE,
    OPTION_TIMEOUT,
    OPTION_OWN_WORKER,
    OPTION_PRIORITY,
    OPTION_MEMORY,
    OPTION_LIMIT,
    OPTION_OUTPUT,
    OPTION_TENANT,
    OPTION_INTERVAL,
    OPTION_FRAMES,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_CLIENT,
    OPTION_PID,
    OPTION_PROGRAM,
    OPTION_KERNEL,
    OPTION_LABEL,
    OPTION_STATUS,
    OPTION_KIND,
    OPTION_MIN_DURATION,
    OPTION_SORT,
    OPTION_BY,
    OPTION_COMPARE,
    OPTION_DATABASE,
    OPTION_CSV,
    OPTION_RUNNING,
    OPTION_PROFILE,
    OPTION_COMPILER, /* -D, -I, -cl-... and the like, together */
    OPTION_COUNT,
};

_Static_assert(OPTION_COUNT <= 64, "a set of options is a uint64_t");

#define OPTION_BIT(id) (1ULL << (id))
#define COMMON_OPTIONS                                                               \
    (OPTION_BIT(OPTION_SOCKET) | OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_HELP) | \
     OPTION_BIT(OPTION_VERSION))

/* For this command the first operand ends the options, as -- does. */
#define EXEC_COMMAND "exec"

struct cli_options {
    const char *command;   /* or NULL */
    const char **operands; /* followed by NULL */
    size_t operand_count;
    const char *given[OPTION_COUNT];  /* the word that gave each option; NULL if none did */
    const char *values[OPTION_COUNT]; /* the last value of each that takes one */
    char *compiler;                   /* the compiler's options, quoted for libxpud; or NULL */
};

/* Parses a command line, without the program's name. Always follow with options_fini. */
bool options_init(struct cli_options *options, char *const *words, size_t count,
                  struct failure *failure);
void options_fini(struct cli_options *options);

/* Returns an option's long name, as in "--limit". OPTION_COMPILER has none. */
const char *option_name(enum option_id id);

/* Prints a line for each option in a set of OPTION_BITs. */
void options_print_help(uint64_t set);
