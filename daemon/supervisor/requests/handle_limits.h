/* The request for the limits in force, and the use against them. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_list_limits;
