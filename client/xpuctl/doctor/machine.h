/*
 * The checks that `xpuctl doctor` makes of the machine that it runs on. They read names, modes and
 * small files: they load no library and open no device. A finding is at most a warning, because the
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
    bool has_intel_gpu; /* machine_check_gpus sets this field and the next */
    bool has_nvidia_gpu;
};

/* Reports the release, the kernel, the distribution, the user, and xpud's environment variables. */
void machine_check_system(const struct machine *machine);

/* Checks the paths where clients look for a daemon. `wanted` is xpud_connect's socket_path. */
void machine_check_socket(const struct machine *machine, const char *wanted);

/* Checks the GPUs on the PCI bus, their kernel drivers, and their device files. */
void machine_check_gpus(struct machine *machine);

/*
 * Checks libraries, the compiler's tools, and what the sandbox needs. Call machine_check_gpus
 * first.
 */
void machine_check_software(const struct machine *machine);

/* ---- Helpers for the checks. Their `path` does not include machine->root. ---- */

struct machine_text {
    char text[PATH_MAX];
};

/* Returns `path` with machine->root before it, or an empty text if that is too long. */
struct machine_text machine_path(const struct machine *machine, const char *path);

/* Tests a file's permissions as access() does, but for the effective user. */
bool machine_allows(const struct machine *machine, const char *path, int mode);

/* Returns a file's first line, or an empty text if the file cannot be read. */
struct machine_text machine_first_line(const struct machine *machine, const char *path);

/* Describes a file's mode and owners, as in "0660 root:render". */
struct machine_text machine_describe_mode(const struct stat *info);

/* Adds advice on how this user can get to read and write a file. */
void machine_advise_access(const struct machine *machine, const struct stat *info);
