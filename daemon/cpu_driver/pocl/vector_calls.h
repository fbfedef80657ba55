/*
 * PoCL 3.1 reaches its built-in functions from SPIR through adapters, many of which lose a vector
 * that is wider than the registers. This gives a module adapters of its own, for every built-in
 * function that takes a vector. Any thread may call it.
 */
#pragma once

#include "proto/base/file.h"

/*
 * Replaces LLVM bitcode from the translator. `register_bytes` is the size of the vector registers
 * that PoCL's library for x86-64 was compiled for.
 */
bool vector_calls_adapt(struct blob *bitcode, unsigned register_bytes, struct failure *failure);
