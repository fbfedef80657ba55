/* What xpud-compile --spare does before its job. See daemon/tools/compile.h. */
#pragma once

#include "daemon/compiler/arguments.h"

/*
 * Starts to load clang and LLVM for the build, and waits for the job's arguments. Returns false if
 * the supervisor closes the socket without sending any. It also returns false, and leaves the job
 * in the socket, if the temporary folder has meanwhile gone or run short of room.
 */
bool spare_wait_for_job(struct build_context *build, struct compile_arguments *arguments);

/* Takes the job that is in the socket, without waiting for one. */
bool spare_take_job(struct compile_arguments *arguments);

/* Whether the supervisor has closed the socket, which it does as soon as it has sent the job. */
bool spare_wait_is_over(void);
