/* The requests of programs that have GPU contexts of their own, and the one about them. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_charge_program;
request_handler_fn handle_open_program;
request_handler_fn handle_report_kernels;
request_handler_fn handle_report_suspension;
request_handler_fn handle_measure;
