/*
 * The one place where a source's bytes become text. A byte order mark alone decides the encoding,
 * and nothing is guessed: content with no mark goes to the compiler as it is.
 */
#pragma once

#include "proto/base/file.h"

/*
 * Removes a byte order mark from `content`, and converts to UTF-8 if the mark is that of UTF-16 or
 * UTF-32. `content` is followed by a NUL, before and after.
 */
bool source_text_decode(struct blob *content, struct failure *failure);
