#include "tests/bench/history/workload.h"

#include <stdio.h>
#include <stdlib.h>

#include "proto/base/util.h"

#define KERNELS_PER_CLIENT 6
#define SHARED_LABELS 100000

static long draw(struct workload *workload, long bound)
{
    return nrand48(workload->seed) % bound;
}

void workload_init(struct workload *workload, uint64_t jobs, int64_t period_ns)
{
    *workload = (struct workload){
        .seed = {1, 2, 3},
        .time_ns = (int64_t)unix_ns() - period_ns,
        .interval_ns = period_ns / (int64_t)jobs,
    };
    for (int i = 0; i < WORKLOAD_KERNELS; i++)
        snprintf(workload->kernels[i], sizeof workload->kernels[i], "stage_%d_forward", i);
}

static void start_client(struct workload *workload, struct workload_client *client)
{
    static const char *const tenants[] = {"render", "web",  "video", "search",
                                          "1001",   "1002", "1003",  "1004"};
    static const char *const programs[] = {"train.py", "blender", "ffmpeg"};
    long tenant = draw(workload, LENGTH(tenants));
    long program = draw(workload, LENGTH(programs));
    uint32_t device = (uint32_t)draw(workload, 2);
    workload->last_client++;
    client->origin = (struct job_origin){
        .client = workload->last_client,
        .pid = (uint32_t)workload->last_client + 1000,
        .uid = 1000 + (uint32_t)draw(workload, 20),
        .program = programs[program],
        .tenant = tenants[tenant],
        .device = device,
        .device_uuid = device ? "5f3a9c1e-0000-4000-8000-000000000001"
                              : "5f3a9c1e-0000-4000-8000-000000000000",
        .device_name = "Intel(R) Data Center GPU Max 1100",
    };
    client->jobs_left = 100 + draw(workload, 1901);
    client->first_kernel = tenant * 25 + draw(workload, 25 - KERNELS_PER_CLIENT + 1);
}

static const char *next_label(struct workload *workload, const struct workload_client *client)
{
    unsigned long long number = workload->job_count++;
    if (client->origin.client % 2)
        snprintf(workload->label, sizeof workload->label, "request %llu", number);
    else if (client->origin.client % 4)
        snprintf(workload->label, sizeof workload->label, "frame %llu", number % SHARED_LABELS);
    else
        return NULL;
    return workload->label;
}

struct job_record workload_next(struct workload *workload)
{
    struct workload_client *client = &workload->clients[draw(workload, WORKLOAD_CLIENTS)];
    if (client->jobs_left == 0)
        start_client(workload, client);
    client->jobs_left--;
    workload->time_ns += workload->interval_ns;

    long kernel = client->first_kernel + draw(workload, KERNELS_PER_CLIENT);
    long least_ns = 5000L << (kernel % 10);
    bool is_copy = draw(workload, 16) == 0;
    return (struct job_record){
        .origin = &client->origin,
        .queue = client->origin.client,
        .kind = is_copy ? JOB_KIND_COPY : JOB_KIND_KERNEL,
        .status = draw(workload, 1000) ? XPUD__CODE__OK : XPUD__CODE__CANCELLED,
        .kernel = is_copy ? NULL : workload->kernels[kernel],
        .label = next_label(workload, client),
        .bytes = is_copy ? (uint64_t)draw(workload, 1 << 24) : 0,
        .global = {1 << 20, 1, 1},
        .local = {256, 1, 1},
        .submitted_ns = workload->time_ns,
        .measured = true,
        .started_ns = workload->time_ns + 3000 + draw(workload, 200000),
        .duration_ns = (uint64_t)(least_ns + draw(workload, least_ns)),
    };
}
