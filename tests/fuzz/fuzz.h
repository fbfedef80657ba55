/* What the fuzzers share: libFuzzer's entry point, and the checks that several of them make. */
#pragma once

#include "daemon/tools/compile.pb-c.h"
#include "proto/base/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_report(const char *file, int line, const char *condition);

/* An invariant. Breaking it is a finding. */
#define require(condition) ((condition) ? (void)0 : fuzz_report(__FILE__, __LINE__, #condition))

/* A failure that no function has filled in yet. */
#define FUZZ_NO_FAILURE ((struct failure){.code = XPUD__CODE__OK})

/* Requires that a failure has a known code and a sentence. */
void fuzz_check_refusal(const struct failure *failure);

/* Requires what the worker and libxpud take for granted in a module's list of kernels. */
void fuzz_check_signatures(const Xpud__CompiledModule *list);

/* Copies bytes into an allocation of just that size, so that ASan sees a read past the end. */
struct blob fuzz_copy(const void *data, size_t size);
