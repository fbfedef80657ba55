/*
 * Finds the headers that a directive names through macros. It expands the directive as the C
 * preprocessor does, once for each way to choose among the definitions of the macros that it meets.
 */
#pragma once

#include "client/source/source_macros.h"

struct header_name {
    const char *text; /* without its quotes, and not terminated */
    size_t length;
    bool is_quoted;
    bool is_next; /* it comes from #include_next or __has_include_next */
};

typedef bool header_name_fn(void *data, const struct header_name *name, struct failure *failure);

/*
 * Calls `found` for each name that an #include may give, or that a condition may test with
 * __has_include. A name may come more than once. `path` is the value of __FILE__.
 */
bool source_expand(struct macro_table *table, struct directive directive, const char *path,
                   header_name_fn *found, void *data, struct failure *failure);
