/*
 * The native binary: a shared object behind a header. The header lets us refuse a damaged or
 * foreign binary before the dynamic loader sees it. It is no defence against a forged one, which is
 * native code in any case.
 */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/file.h"

/* Also rises when earlier binaries may hold wrong code, so that no cache keeps them in use. */
#define NATIVE_VERSION 5U

struct digest {
    uint8_t bytes[32];
};

/* Stands for the format and the processor. */
struct digest native_target(void);

bool native_wrap(const struct blob *payload, struct blob *native, struct failure *failure);

/* Checks the header. `payload` points into `native`. */
bool native_unwrap(const struct blob *native, struct span *payload, struct failure *failure);
