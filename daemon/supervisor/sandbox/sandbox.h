/* Confines workers and compilers, which run users' code. docs/security.md says from what. */
#pragma once

#include "daemon/supervisor/options.h"
#include "daemon/supervisor/sandbox/command.h"

struct sandbox;

/*
 * For start-up: it blocks while it tries the sandbox out. If that fails it returns NULL, and why.
 * `options` must outlive it.
 */
struct sandbox *sandbox_new(const struct options *options, struct failure *failure);

/* Accepts NULL. */
void sandbox_free(struct sandbox *sandbox);

/* How one child is confined. */
struct confinement {
    const struct sandbox *sandbox; /* NULL: not at all */
    const struct driver *driver;   /* whose device files it needs */
    const char *cache_dir;         /* its tenant's: the only lasting thing that it can write */
    struct tenant *tenant;         /* whose name and allowances its output has in the log */
    const uint32_t *device;        /* the index that its output is marked with */
};

/*
 * Appends the words that go before `program` to run it confined. The command expects the socket of
 * sandbox_init.h at `socket_fd`, and in the next place the descriptor that this returns, or -1.
 */
int sandbox_prepare(const struct confinement *confinement, const char *program, int socket_fd,
                    struct sandbox_command *command, struct failure *failure);
