/*
 * Everything that the supervisor knows, for the code that answers requests and writes reports. A
 * lower layer never sees the model: it is given its own table, and the services.
 *
 *   model -+- device
 *          +- tenant --- worker (on one device) -------+- slab
 *          |               |                           +- module
 *          +- client --- context --- queue
 *                        (holds some of the worker's slabs and modules)
 */
#pragma once

#include "daemon/supervisor/base/services.h"
#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/model/state_folder.h"
#include "daemon/supervisor/programs/program.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/worker_table.h"

/* How `reload_problem` begins. */
#define RELOAD_FAILED "the reload failed, so the old configuration is still in use"

struct model {
    struct services services;
    struct device_table devices;
    struct tenant_table tenants;
    struct client_table clients;
    struct worker_table workers;
    struct program_table programs;
    struct state_folder *state_folder;
    char reload_problem[1024];   /* why the latest reload failed; empty if it did not */
    struct list reload_requests; /* clients' requests that wait for the next reload to begin */
    void (*start_reload)(void *owner);
    void *owner;
};

/* Makes the tables empty. `model` must be zeroed but for its services, whose loop is ready. */
void model_init(struct model *model, const struct client_events *client_events,
                const struct worker_table_events *worker_events, void *owner);

/* Frees the workers, tenants and devices. No client or process may be left. */
void model_fini(struct model *model);
