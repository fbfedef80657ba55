/* Requests that read the history of jobs. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_list_jobs;
request_handler_fn handle_get_profile;
