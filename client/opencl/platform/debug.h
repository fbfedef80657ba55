/* The platform's only messages to the user, since OpenCL's error codes carry no reason. */
#pragma once

/*
 * Says what the program did not get: on standard error if $XPUD_OPENCL_DEBUG is 1, and to
 * `xpuctl exec --profile`.
 */
void debug_print(const char *message);
__attribute__((format(printf, 1, 2))) void debug_printf(const char *format, ...);
