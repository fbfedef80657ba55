/* The request for the daemon's status. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_get_status;
bool handle_list_running_jobs(struct request *request, struct failure *failure);
