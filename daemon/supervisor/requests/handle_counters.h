/* Requests that open, name and close counter sets. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_open_counters;
request_handler_fn handle_publish_counters;
request_handler_fn handle_close_counters;
