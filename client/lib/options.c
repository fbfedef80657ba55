#include "client/lib/options.h"

#include <string.h>

#include "proto/limits.h"
#include "proto/util.h"

/* Far above any real struct, so a larger size is one that was never set. */
#define MAX_STRUCT_BYTES 4096

bool options_copy(void *ours, size_t our_size, const void *given, struct failure *failure)
{
    memset(ours, 0, our_size);
    if (!given)
        return true;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size || given_size > MAX_STRUCT_BYTES)
        return fail(failure, INVALID_ARGUMENT, "set struct_size to the size of the options");
    for (size_t i = our_size; i < given_size; i++) {
        if (((const char *)given)[i] != 0)
            return fail(failure, UNSUPPORTED, "an option is newer than libxpud " RELEASE_VERSION);
    }
    memcpy(ours, given, MIN(our_size, given_size));
    return true;
}
