/*
 * Tells one installation of the compiler from another, for the cache's keys. A version number would
 * miss a distribution's patches, so this goes by the files: xpud-compile, which has SPIRV-Tools in
 * it, xpud's backends, libclc, and clang and the translator with the libraries that they load.
 */
#pragma once

#include "proto/base/file.h"

/* Gives text, followed by a NUL, that changes when one of those files does, comes or goes. */
bool toolchain_describe(struct blob *description, struct failure *failure);
