/* Requests to suspend and resume a tenant. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_suspend;
request_handler_fn handle_resume;
