/* The private temporary folder of one compilation, in TMPDIR or else /tmp. */
#pragma once

#include <limits.h>

#include "daemon/compiler/span.h"
#include "proto/failure.h"

struct scratch {
    char path[PATH_MAX]; /* absolute, with no symbolic link */
    int fd;              /* locked while the folder is in use */
};

/* Also removes the folders of earlier compilers that were killed before they could. */
bool scratch_init(struct scratch *scratch, struct failure *failure);

/* Removes the folder and all that it holds. */
void scratch_fini(struct scratch *scratch);

/* Writes a file in the folder, and gives its path. */
bool scratch_write(const struct scratch *scratch, const char *name, struct span content,
                   char path[PATH_MAX], struct failure *failure);
