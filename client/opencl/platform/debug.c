#include "client/opencl/platform/debug.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/refusals.h"

void debug_print(const char *message)
{
    const char *setting = secure_getenv("XPUD_OPENCL_DEBUG");
    if (setting && strcmp(setting, "1") == 0)
        fprintf(stderr, "xpud: %s\n", message);
    refusal_note(message);
}

void debug_printf(const char *format, ...)
{
    char message[REFUSAL_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    debug_print(message);
}
