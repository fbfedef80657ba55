/*
 * A handler for each kind of request; request.c has the table. One that returns false has only
 * filled in the failure. One that returns true has answered the request, or will.
 */
#pragma once

#include "daemon/supervisor/requests/request.h"

typedef bool request_handler_fn(struct request *request, struct failure *failure);

/* handle_session.c */
request_handler_fn handle_hello;
request_handler_fn handle_list_devices;
request_handler_fn handle_open_context;
request_handler_fn handle_close_context;
request_handler_fn handle_kick;

/* handle_memory.c */
request_handler_fn handle_lease_slab;
request_handler_fn handle_return_slab;

/* Ends a lease, or the opening of a buffer. Its data is the request. */
slab_ready_fn answer_with_slab;

/* Gathers unused memory for a request that was refused some. True if it is worth running again. */
bool memory_is_coming_back(const struct request *request, Xpud__MemoryKind kind, uint64_t size,
                           const struct failure *refusal);

/* handle_buffer.c */
request_handler_fn handle_publish_buffer;
request_handler_fn handle_open_buffer;
request_handler_fn handle_remove_buffer;
request_handler_fn handle_list_buffers;

/* handle_module.c */
request_handler_fn handle_load_module;
request_handler_fn handle_unload_module;

/* handle_binary.c */
request_handler_fn handle_build_binary;
request_handler_fn handle_get_binary;

/* handle_queue.c */
request_handler_fn handle_open_queue;
request_handler_fn handle_explain_loss;

/* handle_status.c */
request_handler_fn handle_get_status;

/* handle_history.c */
request_handler_fn handle_list_jobs;
request_handler_fn handle_get_profile;
