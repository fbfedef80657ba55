/* The file in which the drop-in drivers note what they refuse a program. */
#pragma once

#include <limits.h>

struct refusals {
    char path[PATH_MAX]; /* empty while there is no file */
};

/* Makes the file, and names it in the environment. If that fails, there is nothing to print later.
 */
void refusals_open(struct refusals *refusals);

/* Prints each different line once, on standard error. */
void refusals_print(const struct refusals *refusals);

void refusals_close(struct refusals *refusals);
