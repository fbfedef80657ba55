/* Divides OpenCL C into pieces, closely enough to tell code from strings and comments. */
#pragma once

#include "daemon/code/span.h"

/*
 * Takes a word, a string, a character constant or any other single byte, after skipping spaces and
 * comments. It is empty at the end of the text.
 */
struct span token_take(struct span *text);
