/* Requests that load and unload modules. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_load_module;
request_handler_fn handle_unload_module;
