/*
 * The folder where PoCL keeps a module's machine code while the module is loaded. Each process has
 * its own, because PoCL trusts whatever it finds there and never removes any of it.
 */
#pragma once

#include <limits.h>

#include "proto/failure.h"

/* Once a process. The folder goes when the process exits, or else when the next one starts. */
bool scratch_create(char path[PATH_MAX], struct failure *failure);
