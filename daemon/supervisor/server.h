/*
 * The supervisor: one libuv loop that knows who the clients are and what they hold. It loads no
 * driver and no compiler, and after start-up it never waits for a device, a child or the disk.
 *
 *   server -+- device
 *           +- tenant --- worker (on one device) -------+- slab
 *           |               |                           +- module
 *           +- client --- context (holds some of the worker's slabs and modules)
 *                +- request (until it is answered)
 *
 * Everything in this folder runs on the loop's thread, unless it says otherwise.
 */
#pragma once

#include <uv.h>

#include "daemon/supervisor/logging/log_rate_limit.h"
#include "daemon/supervisor/options.h"
#include "daemon/supervisor/service_manager.h"
#include "proto/base/list.h"

#define MAX_DEVICES 256

struct server {
    uv_loop_t loop;
    const struct options *options;
    struct config *config;
    unsigned reload_requests;  /* not 0 while the configuration is being read again */
    char reload_problem[1024]; /* why the latest reload failed; empty if it did not */
    struct sandbox *sandbox;
    char no_sandbox[512]; /* why there is none */
    uint64_t started_ns;
    struct state_folder *state_folder;
    struct list acceptors;
    struct store *store;
    struct registry *registry;
    struct http_server *http;

    struct probe *probes[DRIVER_COUNT];
    struct monitor *monitors[DRIVER_COUNT];
    char monitor_cache[PATH_MAX]; /* the folder where their drivers may keep files */
    struct device *devices[MAX_DEVICES];
    size_t device_count;
    char *missing_drivers[DRIVER_COUNT];
    size_t missing_driver_count;
    char *broken_drivers[DRIVER_COUNT]; /* some of the same sentences */
    size_t broken_driver_count;

    struct list tenants;
    struct list workers;
    struct list clients;
    size_t client_count;
    struct list arrivals; /* clients whose tenant is being looked up, gone or not */
    struct log_allowance dropped_arrivals;
    uint64_t last_client_id;
    uint64_t host_slab_bytes;

    struct list compilations;
    struct list retries; /* requests to run again shortly */
    uv_timer_t retry_timer;
    uv_timer_t journal_timer;
    uv_timer_t watchdog_timer;

    struct service service;
    uv_signal_t signals[3];
    uv_timer_t drain_timer;
    bool stopping;
};

/* Serves until SIGTERM or SIGINT. False if it could not start. */
bool server_run(const struct options *options, struct failure *failure);

/* While stopping, the server waits for this to be called with no worker process left. */
void server_worker_exited(struct server *server);
