/*
 * Finds xpud's own files from where the running program is, so that a build tree, a packed build
 * and an installation all work with no environment and can be moved.
 */
#pragma once

#include <limits.h>

#include "proto/base/failure.h"

/* Finds the installation's prefix: the folder above bin/, above libexec/xpud/, or above tests/. */
bool prefix_find(char prefix[PATH_MAX]);

/* Gives the full path of a file whose path is `relative` to the prefix. */
bool prefix_path(const char *relative, char path[PATH_MAX], struct failure *failure);
