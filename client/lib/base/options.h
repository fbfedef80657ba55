/*
 * Reads and fills a program's structs that start with `struct_size`. The program may have been
 * built against another release, so its struct may be shorter or longer than ours.
 */
#pragma once

#include "proto/base/failure.h"

/*
 * Copies the program's struct `given`, which may be NULL, into ours. Fields that it lacks become
 * zero. Fails if it sets a field that this release does not know.
 */
bool options_copy(void *ours, size_t our_size, const void *given, struct failure *failure);

/*
 * Copies our struct into the program's, as far as both reach, and leaves the number of bytes copied
 * in struct_size.
 */
bool options_fill(void *given, const void *ours, size_t our_size, struct failure *failure);
