/*
 * Turns each message from a client into a request, and hands it to the handler for its kind. A new
 * kind of request takes a handler in one of the handle_*.c files and a row in dispatcher.c.
 */
#pragma once

#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/model/model.h"
#include "daemon/supervisor/requests/request.h"

struct dispatcher {
    struct model *model;
    struct retry_queue retries;
};

void dispatcher_init(struct dispatcher *dispatcher, struct model *model);

/*
 * Runs a request, and takes over `message` and `fd`. A client that sends requests in an order that
 * the protocol forbids is dropped.
 */
void dispatcher_receive(struct dispatcher *dispatcher, struct client *client,
                        Xpud__Request *message, int fd);
