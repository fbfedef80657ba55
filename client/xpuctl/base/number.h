/* Numbers from the command line, converted exactly or refused. Failures quote the text. */
#pragma once

#include <stdint.h>

#include "proto/base/failure.h"

/* Whether it is a number, or several with commas between, of any size. */
bool number_is_list(const char *text);

/*
 * Stores exactly `count` numbers as elements of `type`, which is not complex. Each is written as in
 * C with no suffix, but a leading zero does not make it octal. An integer type takes only whole
 * numbers in its range, or with `either_sign` in that of its signed or unsigned twin. A floating
 * type rounds to nearest, but not to infinity or to zero.
 */
bool number_parse_list(const char *text, Xpud__Type type, bool either_sign, size_t count,
                       void *values, struct failure *failure);

/* How many elements such a list has. */
size_t number_list_length(const char *text);

/* The value of --timeout. Zero is refused, since to the daemon it means the longest time allowed.
 */
bool number_parse_timeout(const char *text, uint64_t *ns, struct failure *failure);
