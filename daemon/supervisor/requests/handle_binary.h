/* Requests for SPIR-V or a portable form: to compile, to link, or to have a loaded module's. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_build_binary;
request_handler_fn handle_build_portable;
request_handler_fn handle_get_binary;
request_handler_fn handle_get_portable;
