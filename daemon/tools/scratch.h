/*
 * A private temporary folder, created in whichever standard location has room. The folder is locked
 * while in use, so a later process can tell that its owner was killed, and remove it.
 */
#pragma once

#include <limits.h>

#include "daemon/code/span.h"
#include "proto/base/failure.h"

struct scratch {
    char path[PATH_MAX]; /* absolute, with no symbolic link */
    int fd;              /* locked while the folder is in use */
};

/* Creates a folder for a compilation, in TMPDIR, /tmp or /dev/shm. */
bool scratch_init(struct scratch *scratch, struct failure *failure);

/* Whether the folder still exists, and has so much room that no other location would be better. */
bool scratch_is_ample(const struct scratch *scratch);

/* Removes the folder and all that it holds. */
void scratch_fini(struct scratch *scratch);

/* Writes a file in the folder, and gives its path. */
bool scratch_write(const struct scratch *scratch, const char *name, struct span content,
                   char path[PATH_MAX], struct failure *failure);
