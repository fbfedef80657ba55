#include "client/opencl/platform/debug.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void debug_print(const char *message)
{
    const char *setting = secure_getenv("XPUD_OPENCL_DEBUG");
    if (setting && strcmp(setting, "1") == 0)
        fprintf(stderr, "xpud: %s\n", message);
}
