/* Requests for SPIR-V: to compile it, to link it, or to have that of a loaded module. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_build_binary;
request_handler_fn handle_get_binary;
