/*
 * The optional parts of OpenCL C that a device has, as the macros that a source can test. For SPIR,
 * clang would claim every one. proto/base/opencl_features.h lists them.
 */
#pragma once

#include "daemon/compiler/base/build.h"

/* Adds the option of clang -cc1 that sets the features which the compiler itself knows. */
void features_add_option(const struct build_device *device, struct buffer *option);

/* Adds a header that follows clang's own, and takes back what that claims and the device lacks. */
void features_add_header(const struct build_device *device, struct buffer *header);
