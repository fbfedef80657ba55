/* Socket activation: listening sockets that a service manager keeps open across restarts. */
#pragma once

#include "daemon/supervisor/options.h"

/* Puts the sockets that systemd passed into `options`. Fails if one cannot be listened on. */
bool activation_take_sockets(struct options *options, struct failure *failure);
