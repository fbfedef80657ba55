/*
 * Replaces files all together or not at all. Each is written under a temporary name beside its
 * target; a failure, or a signal that ends the program, removes those. For the main thread only.
 */
#pragma once

#include <sys/stat.h>

#include "proto/base/failure.h"

struct output_file {
    const char *name; /* as the user gave it */
    char *target;     /* absolute, with every symbolic link followed */
    char *temporary;  /* set while that file exists */
    int fd;           /* of the temporary file, or -1 */
    bool exists;
    struct stat info; /* of the target, if it exists */
    enum {
        OUTPUT_PENDING,
        OUTPUT_CREATED,
        OUTPUT_EXCHANGED, /* the temporary name now holds the old file */
        OUTPUT_OVERWRITTEN,
    } state;
    struct output_file *next;
};

/* A zeroed set is empty. */
struct output_set {
    struct output_file *first;
};

/* Checks that the file can be replaced or made, and is not in the set yet. It changes nothing. */
struct output_file *output_set_add(struct output_set *set, const char *name,
                                   struct failure *failure);

/* Makes the temporary file, with the permissions of the one it will replace, and sets `fd`. */
bool output_file_open(struct output_file *file, struct failure *failure);

/* Closes the temporary file, once the disk has its content. */
bool output_file_close(struct output_file *file, struct failure *failure);

/*
 * Gives every file its name. After success the signals that would end the program stay blocked, so
 * that its exit status tells the truth; it should exit soon.
 */
bool output_set_commit(struct output_set *set, struct failure *failure);

void output_set_fini(struct output_set *set);
