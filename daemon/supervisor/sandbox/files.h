/* Which of the host's files a confined child needs. */
#pragma once

#include "daemon/backend/driver.h"
#include "daemon/supervisor/sandbox/command.h"
#include "daemon/supervisor/sandbox/view.h"

#define PACKED_BWRAP "libexec/xpud/bwrap" /* under the prefix */

/* Adds programs and libraries: the system's, ours, and those that the environment names. */
void sandbox_files_add_software(struct view *view);

/* Adds the parts of /dev and /sys that a driver needs, as they are now. `driver` may be NULL. */
void sandbox_files_add_machine(struct view *view, const struct driver *driver);

/*
 * Hides the parts of /proc that uid 0 can write without any capability. All of /proc cannot be
 * read-only, because CUDA names its threads there.
 */
void sandbox_files_cover_proc(struct sandbox_command *command);
