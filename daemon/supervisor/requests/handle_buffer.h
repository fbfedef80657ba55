/* Requests about named buffers. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_publish_buffer;
request_handler_fn handle_open_buffer;
request_handler_fn handle_remove_buffer;
request_handler_fn handle_list_buffers;
