/*
 * How to run the compiler process, for the supervisor and for `xpuctl build`:
 *
 *   xpud-compile --bundle
 *   xpud-compile --binary --cache-dir DIR
 *   xpud-compile --driver NAME --device UUID --device-version TEXT --cache-dir DIR
 *
 * It reads a ModuleSource, and writes a CompileResult and, on success, a bundle, SPIR-V or a
 * CompiledModule. The three descriptors are seekable files. It exits with 0 whenever it wrote a
 * result, also one that reports a failure. It keeps itself and its tools to the limits below
 * (--time-limit SECONDS and --memory-limit BYTES change them).
 */
#pragma once

#define COMPILE_PROGRAM "libexec/xpud/xpud-compile"

enum compile_fd {
    COMPILE_FD_SOURCE = 3,
    COMPILE_FD_RESULT = 4,
    COMPILE_FD_OUTPUT = 5,
};

#define COMPILE_TIME_LIMIT_S 120
#define COMPILE_MEMORY_LIMIT_BYTES (4ULL << 30)
