/* Runs xpud-compile as the supervisor does, on the source of `fixture`. */
#pragma once

#include "tests/unit/compiler/fixture.h"

#define ARGS(...) ((const char *[]){"xpud-compile", __VA_ARGS__, NULL})
#define ON_CPU(version, ...)                                                    \
    ARGS("--driver", "cpu", "--device", "00112233-4455-6677-8899-aabbccddeeff", \
         "--device-version", version, "--cache-dir", __VA_ARGS__)

struct compiler_run {
    struct path program;
    const ProtobufCMessage *input; /* NULL is the fixture's source */
    pid_t pid;
    int fds[3];
    int job_socket; /* the compiler's end, or 0 */
    int status;
    Xpud__CompileResult *result;
    struct blob output;
};

extern struct fixture fixture;
extern struct failure failure; /* of the last run that failed */

void run_start(struct compiler_run *run, const char *const *argv);

/* Returns the result's outcome, after checking that no process or temporary file is left. */
bool run_finish(struct compiler_run *run);

/* Does both of the above. */
bool run_compiler(struct compiler_run *run, const char *const *argv);

/* Also ends the fixture. */
void run_fini(struct compiler_run *run);

void assert_one_kernel(const struct compiler_run *run, const char *name, bool cached);

/* Installs a clang that leaves a process and a file about, says so on a pipe, and never ends. */
struct path install_stuck_clang(void);

/* Copies the program into a prefix of its own, which has no backend and no built-in kernels. */
struct path install_bare_program(void);
