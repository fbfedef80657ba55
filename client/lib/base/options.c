#include "client/lib/base/options.h"

#include <string.h>

#include "proto/base/util.h"
#include "proto/limits.h"

/* No real struct comes near this size, so a larger struct_size was never initialised. */
#define MAX_STRUCT_BYTES 4096

static bool read_struct_size(const void *given, size_t *size, struct failure *failure)
{
    *size = *(const size_t *)given;
    return (*size >= sizeof *size && *size <= MAX_STRUCT_BYTES) ||
           fail(failure, INVALID_ARGUMENT, "set struct_size to the size of its struct");
}

bool options_copy(void *ours, size_t our_size, const void *given, struct failure *failure)
{
    size_t given_size;
    memset(ours, 0, our_size);
    if (!given)
        return true;
    if (!read_struct_size(given, &given_size, failure))
        return false;
    for (size_t i = our_size; i < given_size; i++) {
        if (((const char *)given)[i] != 0)
            return fail(failure, UNSUPPORTED, "an option is newer than libxpud " RELEASE_VERSION);
    }
    memcpy(ours, given, MIN(our_size, given_size));
    return true;
}

bool options_fill(void *given, const void *ours, size_t our_size, struct failure *failure)
{
    size_t size;
    if (!read_struct_size(given, &size, failure))
        return false;
    memset(given, 0, size);
    size = MIN(size, our_size);
    memcpy(given, ours, size);
    *(size_t *)given = size;
    return true;
}
