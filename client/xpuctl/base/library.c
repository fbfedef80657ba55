#include "client/xpuctl/base/library.h"

bool library_ok(xpud_status status, struct failure *failure)
{
    if (status == XPUD_OK)
        return true;
    failure_set(failure, (Xpud__Code)status, "%s", xpud_last_error());
    return false;
}
