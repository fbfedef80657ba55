/* The program's contexts, and the device of each. */
#pragma once

#include "client/cuda/driver/api.h"
#include "client/cuda/session/device.h"

/* Records a context for which account_add_context was called. One that is known is refunded. */
void context_add(struct cu_context *handle, struct device *device);

/* Forgets a context that has ended, and refunds it. */
void context_remove(struct cu_context *handle);

/*
 * Returns a context's device; NULL if the handle is NULL or no context. One that we did not see
 * being made, such as a green context, is recorded here.
 */
struct device *context_device(struct cu_context *handle);

/* Sets what is called, with the account lock held, for each context that is recorded. */
void context_on_added(void (*added)(struct device *device));
