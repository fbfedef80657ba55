/* Requests that begin and end things: hello, devices and contexts. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_hello;
request_handler_fn handle_list_devices;
request_handler_fn handle_list_device_usage;
request_handler_fn handle_open_context;
request_handler_fn handle_close_context;
