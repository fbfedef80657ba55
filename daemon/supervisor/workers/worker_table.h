/*
 * Every worker of the daemon, and what workers share. The table also keeps the timer of the
 * periodic check of workers, so that any layer can start it; lifecycle/watchdog.h has the check.
 */
#pragma once

#include "daemon/supervisor/base/services.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "proto/base/list.h"

struct worker_table;

/* What the table reports to the layers that drive its workers. */
struct worker_table_events {
    /* Once a second. Returns whether any worker will need the next check too. */
    bool (*check_due)(struct worker_table *table);
    /* A worker's process has ended, and its queues and commands have been dealt with. */
    void (*process_ended)(void *owner);
    /* The time that worker_table_move_within asked for has come. */
    void (*move_due)(struct worker_table *table);
};

struct worker_table {
    struct services *services;
    const struct worker_table_events *events;
    void *owner;
    struct list all;
    uv_timer_t check_timer;
    uv_timer_t journal_timer; /* for queues/journal_reader.c */
    uv_timer_t move_timer;
    struct list residences;      /* of every tenant on every device that it has used */
    size_t host_releases;        /* under way, in memory/host_store.c */
    struct list compilations;    /* running and waiting ones, for modules/compilation.c */
    struct list spare_compilers; /* for modules/spare_compiler.c */
    uint64_t host_slab_bytes;    /* all slabs in the host's RAM, with those that moved there */
};

void worker_table_init(struct worker_table *table, struct services *services,
                       const struct worker_table_events *events, void *owner);

/* Closes the timers, so that the loop can end. */
void worker_table_stop(struct worker_table *table);

/* Starts the periodic check, unless it runs already. */
void worker_table_start_checks(struct worker_table *table);

/* Starts the periodic check, and brings the next one forward to at most `delay_ms` from now. */
void worker_table_check_within(struct worker_table *table, uint64_t delay_ms);

/* Returns the tenant's share of the device, which then has its meter and its residence. */
struct share *worker_table_open_share(struct worker_table *table, struct device *device,
                                      struct tenant *tenant, struct failure *failure);

/* Has room/ look at the residences in at most `delay_ms`, and never before this returns. */
void worker_table_move_within(struct worker_table *table, uint64_t delay_ms);

/* Notes that something waits for the tenant's memory to be on the device. */
void residence_note_wanted(struct residence *residence);

/* Count bytes of the host's RAM for the tenant, and for all. memory/ledger.h checks the limit. */
void residence_charge_host(struct residence *residence, uint64_t size);
void residence_refund_host(struct residence *residence, uint64_t size);
