#include "daemon/telemetry/registry.h"

#include <stdlib.h>

#include "proto/base/util.h"

#define REASON(code) (1ULL << XPUD__CODE__##code)

static const struct {
    const char *name;
    const char *help;
    uint64_t from_zero; /* a bit for each reason that is exported even at 0 */
} refusal_families[REFUSED_COUNT] = {
    [REFUSED_REQUEST] = {"xpud_requests_refused_total", "Requests answered with an error.",
                         REASON(DENIED) | REASON(LIMIT) | REASON(OUT_OF_MEMORY) |
                             REASON(NO_DEVICE) | REASON(SYSTEM)},
    [REFUSED_CONNECTION] = {"xpud_connections_refused_total",
                            "Connections that the daemon turned away or ended.",
                            REASON(DENIED) | REASON(LIMIT) | REASON(PROTOCOL)},
};

struct registry {
    struct meter **meters;
    size_t meter_count;
    uint64_t refusals[REFUSED_COUNT][METER_STATUSES];
};

struct registry *registry_new(void)
{
    return calloc(1, sizeof(struct registry));
}

void registry_free(struct registry *registry)
{
    if (!registry)
        return;
    for (size_t i = 0; i < registry->meter_count; i++)
        free(registry->meters[i]);
    free(registry->meters);
    free(registry);
}

struct meter *registry_add_meter(struct registry *registry, uint32_t device, const char *tenant)
{
    size_t count = registry->meter_count;
    struct meter **meters = reallocarray(registry->meters, count + 1, sizeof(struct meter *));
    if (!meters)
        return NULL;
    registry->meters = meters;
    struct meter *meter = calloc(1, sizeof *meter);
    if (!meter)
        return NULL;
    meter->device = device;
    meter->tenant = count < REGISTRY_NAMED_METERS ? tenant : REGISTRY_OTHER_TENANT;
    meters[registry->meter_count++] = meter;
    return meter;
}

void registry_add_refusal(struct registry *registry, enum refused what, Xpud__Code reason)
{
    registry->refusals[what][meter_status_index(reason)]++;
}

static void write_refusals(const struct registry *registry, enum refused what, FILE *out)
{
    const char *name = refusal_families[what].name;
    exposition_family(out, name, "counter", refusal_families[what].help);
    for (Xpud__Code reason = 0; reason < METER_STATUSES; reason++) {
        uint64_t count = registry->refusals[what][reason];
        const struct label label = {"reason", code_name(reason)};
        if (count > 0 || refusal_families[what].from_zero & (1ULL << reason))
            exposition_sample(out, name, &label, 1, (double)count);
    }
}

void registry_write(struct registry *registry, FILE *out)
{
    meter_write_all(out, registry->meters, registry->meter_count);
    for (enum refused what = 0; what < REFUSED_COUNT; what++)
        write_refusals(registry, what, out);
}
