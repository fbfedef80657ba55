/* Which of the host's files a confined child needs. */
#pragma once

#include "daemon/backend/driver.h"
#include "daemon/supervisor/sandbox/command.h"
#include "daemon/supervisor/sandbox/view.h"

#define PACKED_BWRAP "libexec/xpud/bwrap" /* under the prefix */

/* Programs and libraries: the system's, ours, and those that the environment names. */
void sandbox_files_add_software(struct view *view);

/* The parts of /dev and /sys for a driver, or for none. Device files come and go. */
void sandbox_files_add_machine(struct view *view, const struct driver *driver);

/*
 * Much of /proc asks only for uid 0, and for no capability. This shuts that part. The whole cannot
 * be read-only, because CUDA names its threads there.
 */
void sandbox_files_cover_proc(struct sandbox_command *command);
