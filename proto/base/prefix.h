/*
 * Finds xpud's own files from where the running program is, so that a build tree, a packed build
 * and an installation all work with no environment and can be moved.
 */
#pragma once

#include <limits.h>

#include "proto/base/failure.h"

/* The prefix is the folder above bin/, above libexec/xpud/, or above tests/. */
bool prefix_find(char prefix[PATH_MAX]);

/* Of a file under the prefix. */
bool prefix_path(const char *relative, char path[PATH_MAX], struct failure *failure);
