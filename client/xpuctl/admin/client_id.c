#include "client/xpuctl/admin/client_id.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool client_id_parse(const char *text, uint64_t *id, struct failure *failure)
{
    errno = 0;
    *id = strtoull(text, NULL, 10);
    if (!text[0] || text[strspn(text, "0123456789")] || errno != 0)
        return fail(failure, INVALID_ARGUMENT,
                    "'%.200s' is not a client's ID; xpuctl clients lists them", text);
    return true;
}
