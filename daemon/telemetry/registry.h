/* What the daemon counts: a meter for each tenant and device, and refusals. The loop owns it. */
#pragma once

#include "daemon/telemetry/meter.h"

/* Past this many meters, the new ones of a device share one label, and so one set of series. */
#define REGISTRY_NAMED_METERS 256
#define REGISTRY_OTHER_TENANT "(other)"

enum refused {
    REFUSED_REQUEST,
    REFUSED_CONNECTION,
    REFUSED_COUNT,
};

struct registry;

/* NULL when out of memory. */
struct registry *registry_new(void);
void registry_free(struct registry *registry);

/* The meter lasts as long as the registry, and borrows `tenant`. NULL when out of memory. */
struct meter *registry_add_meter(struct registry *registry, uint32_t device, const char *tenant);

void registry_add_refusal(struct registry *registry, enum refused what, Xpud__Code reason);

/* Every meter, and the refusals, which are of all tenants together. */
void registry_write(struct registry *registry, FILE *out);
