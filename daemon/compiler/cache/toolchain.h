/*
 * Tells one installation of the compiler from another, for the cache's keys. A version number would
 * miss a distribution's patches, so this goes by the files: xpud-compile, xpud's plug-ins and its
 * library of built-in functions, libclc, and the tools with LLVM's libraries. It also covers the
 * host's processor, because a cache folder may move to another host. It starts no process.
 */
#pragma once

#include "proto/base/file.h"

/* Gives text, followed by a NUL, that changes when one of those files does, comes or goes. */
bool toolchain_describe(struct blob *description, struct failure *failure);
