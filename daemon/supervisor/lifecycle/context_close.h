/*
 * Ends a context. Its slabs and modules are dropped at once. Its queues and its record stay until
 * the worker answers that the context's last jobs have ended.
 */
#pragma once

#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/workers/context.h"

/*
 * Closes the context. `still_mapped` is for a client that the daemon dropped: that program is alive
 * and may go on writing to its slabs, so none of them is pooled.
 */
void context_close(struct context *context, bool still_mapped);

/* Calls context_close on each of the client's contexts. */
void context_close_all(struct client *client, bool still_mapped);
