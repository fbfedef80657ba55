/* The request to disconnect a client, or all of a tenant's. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_kick;
