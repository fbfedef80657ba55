/* Requests that lease and return slabs. */
#pragma once

#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_lease_slab;
request_handler_fn handle_return_slab;

/* Answers a lease, or the opening of a buffer, once its slab is ready. `data` is the request. */
slab_ready_fn answer_with_slab;
