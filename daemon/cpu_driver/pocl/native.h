/*
 * The native binary: PoCL's own, which holds machine code for every kernel, behind a header. The
 * header lets us refuse a damaged or foreign binary before we read the rest. It is no defence
 * against a forged one, which is native code in any case.
 */
#pragma once

#include "daemon/code/span.h"
#include "proto/base/file.h"

/* Also rises when earlier binaries may hold wrong code, so that no cache keeps them in use. */
#define NATIVE_VERSION 4U

/* The payload is this, a struct frame for each kernel, and PoCL's binary. */
struct payload_header {
    uint32_t kernel_count;
    uint32_t flushes_denormals;
};

struct digest {
    uint8_t bytes[32];
};

/* Stands for the format, the builds of PoCL and LLVM, and the processor model. */
struct digest native_target(void);

bool native_wrap(const struct blob *payload, struct blob *native, struct failure *failure);

/* Checks the header. `payload` points into `native`. */
bool native_unwrap(const struct blob *native, struct span *payload, struct failure *failure);
