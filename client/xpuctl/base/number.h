/* Numbers from the command line, converted exactly or refused. Failures quote the text. */
#pragma once

#include <stdint.h>

#include "proto/base/failure.h"

/* Whether `text` is a number of any size, or several with commas between. */
bool number_is_list(const char *text);

/*
 * Stores exactly `count` numbers as elements of `type`, which is not complex. Each is written as in
 * C with no suffix, but a leading zero does not make it octal. An integer type takes only whole
 * numbers in its range; with `either_sign`, the signed and the unsigned range of its size both
 * count. A floating type rounds to nearest, but not to infinity or to zero.
 */
bool number_parse_list(const char *text, Xpud__Type type, bool either_sign, size_t count,
                       void *values, struct failure *failure);

/* Counts the elements of a list of numbers with commas between. */
size_t number_list_length(const char *text);

/*
 * Parses the value of --timeout. Zero is refused, since to the daemon it means the longest time
 * allowed.
 */
bool number_parse_timeout(const char *text, uint64_t *ns, struct failure *failure);
