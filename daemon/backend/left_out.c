#include "daemon/backend/left_out.h"

#include <stdio.h>
#include <string.h>

void left_out_add(struct failure *all, const struct failure *reason)
{
    size_t used = all->code == XPUD__CODE__OK ? 0 : strlen(all->message);
    snprintf(all->message + used, sizeof all->message - used, "%s%s", used ? "; " : "",
             reason->message);
    bool is_broken = all->code == XPUD__CODE__SYSTEM || reason->code != XPUD__CODE__UNSUPPORTED;
    all->code = is_broken ? XPUD__CODE__SYSTEM : XPUD__CODE__UNSUPPORTED;
}
