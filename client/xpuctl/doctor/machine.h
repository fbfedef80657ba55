/*
 * The look of `xpuctl doctor` at the machine that it runs on. It reads names, modes and small
 * files: it loads no library and opens no device. What it finds is at most a warning, because the
 * daemon may run as another user, or outside this container.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "client/xpuctl/doctor/findings.h"
#include "proto/base/file.h"

struct machine {
    const char *root;           /* stands before every path: "" for the real machine */
    const char *prefix;         /* where xpud is installed; or NULL */
    const Xpud__Status *status; /* NULL if no daemon answered */
    struct findings *findings;
    bool has_intel_gpu; /* these two are set by machine_check_gpus */
    bool has_nvidia_gpu;
};

/* The release, the kernel, the distribution, the user, and the variables that concern xpud. */
void machine_check_system(const struct machine *machine);

/* Where clients look for a daemon. `wanted` is as for xpud_connect. */
void machine_check_socket(const struct machine *machine, const char *wanted);

/* The GPUs on the PCI bus, their kernel drivers, and their device files. */
void machine_check_gpus(struct machine *machine);

/* After that: libraries, the compiler's tools, and what the sandbox needs. */
void machine_check_software(const struct machine *machine);

/* ---- For the files that implement those. Paths are without the root. ---- */

struct machine_text {
    char text[PATH_MAX];
};

/* With the root; empty if that is too long. */
struct machine_text machine_path(const struct machine *machine, const char *path);

/* As access does, but for the effective user. */
bool machine_allows(const struct machine *machine, const char *path, int mode);

/* Empty if it cannot be read. */
struct machine_text machine_first_line(const struct machine *machine, const char *path);

/* As in "0660 root:render". */
struct machine_text machine_describe_mode(const struct stat *info);

/* Says how to be let at a file that this user may not read and write. */
void machine_advise_access(const struct machine *machine, const struct stat *info);
