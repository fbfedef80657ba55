/* Runs the build's xpuctl against a test's daemon. */
#pragma once

#include "tests/harness/daemon.h"

struct xpuctl_result {
    int status;         /* or minus the signal that ended it */
    char output[65536]; /* the end of it, if there is more */
    char errors[4096];
};

/* `words` end in NULL. The result lasts until the next call. */
const struct xpuctl_result *xpuctl_run(const struct daemon *daemon, const char *const *words);
#define XPUCTL(daemon, ...) xpuctl_run(daemon, (const char *[]){__VA_ARGS__, NULL})

/* The two halves of xpuctl_run. Run no other xpuctl between them. */
pid_t xpuctl_start(const struct daemon *daemon, const char *const *words);
const struct xpuctl_result *xpuctl_finish(pid_t pid);

/* The end of a file, as text. */
void read_end_of(const char *path, char *text, size_t size);
