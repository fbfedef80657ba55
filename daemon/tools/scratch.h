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

/*
 * Creates a folder from which native code can be loaded, in /dev/shm, /tmp or TMPDIR. /dev/shm is
 * preferred, because a disk may fill up at any time in the life of a worker.
 */
bool scratch_init_for_code(struct scratch *scratch, struct failure *failure);

/* Makes the folder again at the same path, after scratch_fini or after someone removed it. */
bool scratch_restore(struct scratch *scratch, struct failure *failure);

/* Fails if code could not be written to the folder and loaded from it now. */
bool scratch_check_for_code(const struct scratch *scratch, struct failure *failure);

/* Removes the folder and all that it holds. */
void scratch_fini(struct scratch *scratch);

/* Writes a file in the folder, and gives its path. */
bool scratch_write(const struct scratch *scratch, const char *name, struct span content,
                   char path[PATH_MAX], struct failure *failure);
