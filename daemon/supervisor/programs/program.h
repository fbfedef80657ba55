/*
 * A program that has a GPU context of its own, as a CUDA program under `xpuctl exec` has. There is
 * a record for each client and device. The daemon runs nothing for it: the library in the program
 * (client/cuda) asks before it allocates, takes turns from a seat, and counts in a shared page.
 *
 * All that a program says is only a claim. No claim takes more than its tenant's limits allow.
 */
#pragma once

#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/workers/worker_table.h"
#include "proto/transport/program_page.h"

struct program_table {
    struct worker_table *workers; /* for the ledger */
    struct list all;
    uv_timer_t timer; /* runs while there is a program */
};

/* See charge.h. */
struct program_memory {
    uint64_t claimed_bytes;
    uint32_t contexts;
    bool is_suspended;
    uint64_t unseen_bytes; /* what it holds beyond its claim */
    uint64_t charged_bytes;
    uint64_t budget_bytes; /* the part of that which its budget is charged */
    bool was_logged;       /* that it took its tenant past a limit */

    uint64_t figure_bytes; /* the driver's last; 0 if there is none */
    uint64_t sampled_ns;
    uint64_t most_claimed_bytes[2]; /* since the last sample, and between the two before */
    unsigned unsteady_samples;      /* how many more may be older than the last change */
};

struct program {
    struct list link;
    struct program_table *table;
    struct client *client;
    struct device *device;
    struct share *share;
    struct program_memory memory;

    /* The rest is set once it has opened the device. */
    struct program_page *page;
    int seat_socket; /* a copy of the program's end */
    struct job_origin origin;
    char label[LIMIT_LABEL_BYTES + 1];
    uint64_t counted_ns; /* when its counts were last taken, in Unix time */

    /* See orders.h. */
    uint64_t ordered_ns;
    uint64_t answered_order;
    struct failure *refusal; /* of that order, or NULL */
};

void program_table_init(struct program_table *table, struct worker_table *workers);

/* For shutdown, once all clients are closed. */
void program_table_stop(struct program_table *table);

/* Finds or makes the client's record for the device with this UUID. */
struct program *program_get(struct program_table *table, struct client *client,
                            const struct device_table *devices, ProtobufCBinaryData uuid,
                            struct failure *failure);

/* Maps the program's page, and gives it a seat, whose descriptors the caller then owns. */
bool program_open(struct program *program, int page_fd, const char *label, int seat[TURN_FD_COUNT],
                  struct failure *failure);

/* Ends the records of a client whose connection has closed. */
void program_close_all(struct client *client, bool dropped);

/* Whether the daemon accounts for this process on the device. */
bool program_is_accounted(const struct program_table *table, const struct device *device,
                          uint32_t pid);
