/* The worker's end of its socket to the supervisor, whose commands it trusts. */
#pragma once

#include "daemon/worker/process/report.h"

/* The channel's owner is the `struct worker`. */
extern const struct channel_ops supervisor_channel_ops;
