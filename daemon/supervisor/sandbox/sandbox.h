/* Confines workers and compilers, which run users' code. docs/security.md says from what. */
#pragma once

#include "daemon/backend/driver.h"
#include "daemon/supervisor/sandbox/command.h"

struct sandbox;

/* The daemon's own files, which no confined child may see. An empty path stands for none. */
struct sandbox_hidden_paths {
    const char *state_dir;
    const char *socket;
    const char *container_socket;
    const char *config;
};

/*
 * Creates the sandbox and tests it, which blocks. Returns NULL if the test fails. The strings of
 * `hidden` must outlive the sandbox.
 */
struct sandbox *sandbox_new(const struct sandbox_hidden_paths *hidden, struct failure *failure);

/* Accepts NULL. */
void sandbox_free(struct sandbox *sandbox);

/* How one child is confined. */
struct confinement {
    const struct sandbox *sandbox; /* NULL if the child is not confined */
    const struct driver *driver;   /* whose device files it needs */
    const char *cache_dir;         /* the tenant's cache, the only lasting place to write */
};

/*
 * Appends the words that go before `program` to run it confined. The command expects the socket of
 * sandbox_init.h at `socket_fd`, and in the next place the descriptor that this returns, or -1.
 */
int sandbox_prepare(const struct confinement *confinement, const char *program, int socket_fd,
                    struct sandbox_command *command, struct failure *failure);
