/*
 * The optional parts of OpenCL C that a device has, as the macros that a source can test. For SPIR,
 * clang would claim every one.
 *
 * The option -U hides a feature's macro, for a client that reports fewer features than the device
 * has. Its functions can still be called.
 */
#pragma once

#include "daemon/compiler/base/build.h"
#include "daemon/compiler/frontend/options.h"

/* Tells whether one of the options' words is such a -U. The two functions below carry it out. */
bool features_is_hiding_option(const char *word);

/* Adds the option of clang -cc1 that sets the features which the compiler itself knows. */
void features_add_option(const struct build_device *device, const struct build_options *options,
                         struct buffer *option);

/* Adds a header that follows clang's own, and takes back what the source should not see. */
void features_add_header(const struct build_device *device, const struct build_options *options,
                         struct buffer *header);
