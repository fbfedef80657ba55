/* The request to read the configuration again, which is answered when that is over. */
#pragma once

#include "daemon/supervisor/requests/request.h"

request_handler_fn handle_reload;

/* These answer and remove each of `requests`, which were taken from model->reload_requests. */
void reload_answer_all(struct list *requests, Xpud__Reloaded *reloaded);
void reload_fail_all(struct list *requests, const struct failure *failure);
