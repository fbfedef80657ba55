#include "daemon/telemetry/job_counters.h"

#include <stdlib.h>

#include "proto/util.h"

#define REASON(code) (1ULL << XPUD__CODE__##code)

static const struct {
    const char *name;
    const char *help;
    uint64_t from_zero; /* the reasons that have a series before their first event */
} refusal_families[REFUSED_COUNT] = {
    [REFUSED_REQUEST] = {"xpud_requests_refused_total", "Requests answered with an error.",
                         REASON(DENIED) | REASON(LIMIT) | REASON(OUT_OF_MEMORY) |
                             REASON(NO_DEVICE) | REASON(SYSTEM)},
    [REFUSED_CONNECTION] = {"xpud_connections_refused_total",
                            "Connections that the daemon turned away or ended.",
                            REASON(DENIED) | REASON(LIMIT) | REASON(PROTOCOL)},
};

struct job_counters {
    struct meter **meters;
    size_t meter_count;
    uint64_t refusals[REFUSED_COUNT][METER_STATUSES];
};

struct job_counters *job_counters_new(void)
{
    return calloc(1, sizeof(struct job_counters));
}

void job_counters_free(struct job_counters *counters)
{
    if (!counters)
        return;
    for (size_t i = 0; i < counters->meter_count; i++)
        free(counters->meters[i]);
    free(counters->meters);
    free(counters);
}

struct meter *job_counters_add_meter(struct job_counters *counters, uint32_t device,
                                     const char *tenant)
{
    size_t count = counters->meter_count;
    struct meter **meters = reallocarray(counters->meters, count + 1, sizeof(struct meter *));
    if (!meters)
        return NULL;
    counters->meters = meters;
    struct meter *meter = calloc(1, sizeof *meter);
    if (!meter)
        return NULL;
    meter->device = device;
    meter->tenant = count < JOB_COUNTERS_NAMED_METERS ? tenant : JOB_COUNTERS_OTHER_TENANT;
    meters[counters->meter_count++] = meter;
    return meter;
}

void job_counters_add_refusal(struct job_counters *counters, enum refused what, Xpud__Code reason)
{
    counters->refusals[what][meter_status_index(reason)]++;
}

static void write_refusals(const struct job_counters *counters, enum refused what, FILE *out)
{
    const char *name = refusal_families[what].name;
    exposition_family(out, name, "counter", refusal_families[what].help);
    for (Xpud__Code reason = 0; reason < METER_STATUSES; reason++) {
        uint64_t count = counters->refusals[what][reason];
        const struct label label = {"reason", code_name(reason)};
        if (count > 0 || refusal_families[what].from_zero & (1ULL << reason))
            exposition_sample(out, name, &label, 1, (double)count);
    }
}

void job_counters_write(struct job_counters *counters, FILE *out)
{
    meter_write_all(out, counters->meters, counters->meter_count);
    for (enum refused what = 0; what < REFUSED_COUNT; what++)
        write_refusals(counters, what, out);
}
