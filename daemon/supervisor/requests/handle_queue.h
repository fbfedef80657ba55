/* Requests about queues. The supervisor only introduces the client to its worker. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_open_queue;
request_handler_fn handle_explain_loss;
