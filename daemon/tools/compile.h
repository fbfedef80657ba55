/*
 * How to run the compiler process, for the supervisor and for `xpuctl build`. It reads its input
 * from one descriptor, and writes a CompileResult and, on success, its output to two others. All
 * three are seekable files. It exits with 0 whenever it wrote a result, also one that reports a
 * failure. The messages are in daemon/tools/compile.proto.
 *
 * DEVICE below stands for --driver NAME --device UUID --device-version TEXT --cache-dir DIR, and
 * --no-double if the device has no double precision.
 *
 * xpud-compile --bundle
 *     Turns a ModuleSource into a bundle for every device.
 *
 * xpud-compile DEVICE
 *     Turns a ModuleSource into a CompiledModule with one image for all its kernels. A kernel that
 *     needs something which the device lacks has `failure` set, and is not in the image. The
 *     build fails if that is true of every kernel.
 *
 * xpud-compile DEVICE --lazy
 *     The same, but it may leave out the image, and then sets CompileResult.lazy. It still gives
 *     the image where that costs little or nothing more: if the image is cached, the module has
 *     one kernel or comes with PTX, or the device is an Intel GPU. Otherwise the result has the
 *     code that earlier runs with --kernel left in the cache.
 *
 * xpud-compile DEVICE --kernel INDEX[,INDEX]...
 *     Turns a CompiledModule that --lazy gave without an image into one that has only the kernels
 *     of those indexes, and their image. The result has no `state` and no `portable`: the kernels
 *     use the state that the input describes. A kernel that cannot be made has `failure` set. If
 *     none can be made, the run fails and names the first.
 *
 * xpud-compile DEVICE --binary [--portable]
 *     Compiles a ModuleSource's main file to an object, or links its objects. The output is SPIR-V.
 *     With --portable it is a portable form: a bundle of bitcode, unless some input is SPIR-V.
 *     Either form can be linked again, or loaded. Of DEVICE, only --cache-dir is needed; --driver
 *     and --no-double choose the macros of the device's features.
 *
 * xpud-compile DEVICE --binary --of-module
 *     Turns a CompiledModule into the SPIR-V of its portable form. Only --cache-dir is needed.
 *
 * xpud-compile --spare
 *     Loads LLVM and clang, and waits for one message on COMPILE_FD_JOB, a SOCK_SEQPACKET socket.
 *     The message has the arguments of one of the forms above, each followed by a NUL. The sender
 *     first fills the input file, and afterwards closes the socket, which starts the time limit.
 *
 * With --only-cached, any form with DEVICE answers from the cache or fails with NOT_READY,
 * whatever else may be wrong with the input. It then starts no process and loads no library.
 *
 * It keeps itself and its tools to the limits below, which --time-limit SECONDS and --memory-limit
 * BYTES change.
 */
#pragma once

#include <stdint.h>

#include "proto/base/file.h"

#define COMPILE_PROGRAM "libexec/xpud/xpud-compile"

enum compile_fd {
    COMPILE_FD_SOURCE = 3,
    COMPILE_FD_RESULT = 4,
    COMPILE_FD_OUTPUT = 5,
    COMPILE_FD_JOB = 6, /* only with --spare */
};

/* Room for the arguments of the supervisor's longest command line, and the NULL after them. */
#define COMPILE_MAX_ARGS 16

/* The kernels of a lazy module that share one image. Each run of the compiler has a fixed cost. */
#define COMPILE_BATCH_KERNELS 16
struct kernel_batch {
    uint32_t count;
    uint32_t indexes[COMPILE_BATCH_KERNELS];
};

/* The most that CompileResult.cached_code holds. */
#define COMPILE_CACHED_CODE_BYTES (8U << 20)
#define COMPILE_CACHED_CODE_COUNT 256

#define COMPILE_TIME_LIMIT_S 120
#define COMPILE_MEMORY_LIMIT_BYTES (4ULL << 30)

/* The compiler's three descriptors, each -1 until it is open. */
struct compile_files {
    int source;
    int result;
    int output;
};

/*
 * For callers that may block. Opens `result` and `output`, runs the program whose path is argv[0],
 * and waits until it has written its result.
 */
bool compile_run(const char *const *argv, struct compile_files *files, struct failure *failure);

void compile_files_close(struct compile_files *files);
