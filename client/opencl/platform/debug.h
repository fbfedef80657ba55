/* The platform's only messages to the user, since OpenCL's error codes carry no reason. */
#pragma once

/* Writes a line to standard error if $XPUD_OPENCL_DEBUG is 1. */
void debug_print(const char *message);
