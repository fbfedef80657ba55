/*
 * Asks for the daemon's status on a thread, so that a daemon that is stopped holds up neither the
 * keyboard nor a deadline. It keeps its connection, and after a failure makes a new one.
 */
#pragma once

#include <limits.h>

#include "proto/base/failure.h"

struct sampler;

struct sample {
    Xpud__Reply *reply; /* with a status; for message_free */
    char socket_path[PATH_MAX];
};

/* `socket_path` is as for xpud_connect, and must last as long as the program. */
struct sampler *sampler_new(const char *socket_path, struct failure *failure);

/* One whose thread still waits for the daemon is left to the end of the program. */
void sampler_free(struct sampler *sampler);

/* One question at a time. Its answer is there once the descriptor is readable. */
bool sampler_ask(struct sampler *sampler, struct failure *failure);
int sampler_fd(const struct sampler *sampler);

/* Waits for the answer. */
bool sampler_take(struct sampler *sampler, struct sample *sample, struct failure *failure);
