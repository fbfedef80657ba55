/* Requests that load and unload modules, and that make the kernels of lazy ones. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_load_module;
request_handler_fn handle_load_module_with;
request_handler_fn handle_unload_module;
request_handler_fn handle_get_kernel;
request_handler_fn handle_prefetch_kernels;
