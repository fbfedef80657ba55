/*
 * The daemon's counters: a meter for each tenant and device, and counts of refusals. Only the
 * supervisor's loop uses them.
 */
#pragma once

#include "daemon/telemetry/meter.h"

/*
 * Meters past this many are all labelled REGISTRY_OTHER_TENANT, which bounds the number of series.
 */
#define REGISTRY_NAMED_METERS 256
#define REGISTRY_OTHER_TENANT "(other)"

enum refused {
    REFUSED_REQUEST,
    REFUSED_CONNECTION,
    REFUSED_COUNT,
};

struct registry;

/* Returns an empty registry, or NULL when out of memory. */
struct registry *registry_new(void);
void registry_free(struct registry *registry);

/*
 * Adds a meter, which lasts as long as the registry and borrows `tenant`. NULL when out of memory.
 */
struct meter *registry_add_meter(struct registry *registry, uint32_t device, const char *tenant);

void registry_add_refusal(struct registry *registry, enum refused what, Xpud__Code reason);

/* Writes the metrics of every meter, and the refusals, which are summed over all tenants. */
void registry_write(struct registry *registry, FILE *out);
