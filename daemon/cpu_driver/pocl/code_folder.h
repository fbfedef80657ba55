/*
 * The temporary folder where PoCL compiles, and from which we load machine code. Each process has
 * its own, because PoCL trusts whatever it finds there. It exists only while a program needs it.
 * Any thread may call these.
 */
#pragma once

#include <limits.h>

#include "daemon/code/span.h"
#include "proto/base/failure.h"

/* Once a process. Chooses the path, and holds the folder as code_folder_hold does. */
const char *code_folder_init(struct failure *failure);

/* Makes sure that the folder exists and has room, until code_folder_release. */
bool code_folder_hold(struct failure *failure);
void code_folder_release(void);

/* Writes the shared library of each kernel in a PoCL binary. */
struct unpacked *code_folder_unpack(struct span binary, struct failure *failure);

/* Where it put that kernel's library. */
bool code_folder_library_path(const struct unpacked *unpacked, struct span kernel,
                              char path[PATH_MAX], struct failure *failure);

/* Removes those files, unless another load of the same binary needs them. Accepts NULL. */
void code_folder_discard(struct unpacked *unpacked);
