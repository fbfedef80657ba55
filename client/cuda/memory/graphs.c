/*
 * The memory that graphs allocate. The driver takes it only at a launch, and a device's graphs
 * share it. So the largest graph's is charged from when it is instantiated, where a refusal spoils
 * no capture. The account lock guards the tables.
 */
#include <stdlib.h>

#include "client/cuda/driver/driver.h"
#include "client/cuda/memory/cached.h"
#include "client/cuda/session/account.h"
#include "proto/base/map.h"
#include "proto/base/util.h"

/* What one graph allocates. */
struct need {
    struct device *device; /* NULL if it allocates nothing */
    uint64_t bytes;
};

static struct map needs; /* by the handle of the executable graph */
static uint64_t charged_bytes[MAX_ORDINALS];

void graphs_recount(struct device *device, bool trim)
{
    uint64_t *charged = &charged_bytes[device->ordinal];
    uint64_t bytes = 0;
    if (*charged == 0)
        return;
    if (trim)
        driver.cuDeviceGraphMemTrim(device->ordinal);
    driver.cuDeviceGetGraphMemAttribute(device->ordinal, CU_GRAPH_MEMORY_RESERVED, &bytes);
    for (size_t i = 0; i < needs.count; i++) {
        const struct need *need = needs.entries[i].value;
        if (need->device == device)
            bytes = MAX(bytes, need->bytes);
    }
    cached_set_charge(device, charged, bytes);
}

/* ---- Measuring a graph ---- */

struct range {
    uint64_t start;
    uint64_t end;
};

static int compare_starts(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Allocations that use the same memory in turn have the same addresses. */
static uint64_t covered_bytes(struct range *ranges, size_t count)
{
    uint64_t bytes = 0;
    uint64_t reached = 0;
    qsort(ranges, count, sizeof *ranges, compare_starts);
    for (size_t i = 0; i < count; i++) {
        bytes += ranges[i].end - MIN(ranges[i].end, MAX(reached, ranges[i].start));
        reached = MAX(reached, ranges[i].end);
    }
    return bytes;
}

/* Of a graph that allocates on several devices, this finds only the first one's. */
static struct need measure_nodes(struct cu_graph_node **nodes, struct range *ranges, size_t count)
{
    struct need need = {0};
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        int type;
        struct cu_allocation_node node;
        if (driver.cuGraphNodeGetType(nodes[i], &type) != CU_OK || type != CU_NODE_ALLOCATION ||
            driver.cuGraphMemAllocNodeGetParams(nodes[i], &node) != CU_OK ||
            node.placement.location.type != CU_LOCATION_DEVICE)
            continue;
        struct device *device = device_get(node.placement.location.device);
        if (!need.device)
            need.device = device;
        if (device == need.device)
            ranges[found++] = (struct range){node.address, node.address + node.bytes};
    }
    need.bytes = round_up(covered_bytes(ranges, found), CACHE_STEP_BYTES);
    return need;
}

static enum cu_result measure(struct cu_graph *graph, struct need *need)
{
    size_t count;
    *need = (struct need){0};
    if (!device_any_known() || driver.cuGraphGetNodes(graph, NULL, &count) != CU_OK || count == 0)
        return CU_OK;
    struct cu_graph_node **nodes = calloc(count, sizeof *nodes);
    struct range *ranges = calloc(count, sizeof *ranges);
    enum cu_result result =
        nodes && ranges ? driver.cuGraphGetNodes(graph, nodes, &count) : CU_OUT_OF_MEMORY;
    if (result == CU_OK)
        *need = measure_nodes(nodes, ranges, count);
    free(nodes);
    free(ranges);
    return result;
}

/* ---- Instantiating ---- */

static enum cu_result raise_charge(const struct need *need)
{
    uint64_t *charged = &charged_bytes[need->device->ordinal];
    uint64_t more = need->bytes - MIN(need->bytes, *charged);
    enum cu_result result = account_charge(need->device, more);
    if (result == CU_OK)
        *charged += more;
    return result;
}

/* Unless the graph allocates nothing, the account lock is held until end_instantiation. */
static enum cu_result begin_instantiation(struct cu_graph *graph, struct need *need)
{
    int mode = driver_relax();
    enum cu_result result = measure(graph, need);
    if (need->device) {
        account_lock();
        result = raise_charge(need);
    }
    if (need->device && result == CU_OUT_OF_MEMORY) {
        pools_recount(need->device, true);
        result = raise_charge(need);
    }
    driver_restore_mode(mode);
    return result;
}

static enum cu_result end_instantiation(const struct need *need, enum cu_result result,
                                        struct cu_graph_exec *const *exec)
{
    if (!need->device)
        return result;
    struct need *kept = result == CU_OK ? malloc(sizeof *kept) : NULL;
    if (kept) {
        *kept = *need;
        free(map_remove(&needs, (uintptr_t)*exec));
        if (!map_insert(&needs, (uintptr_t)*exec, kept))
            free(kept);
    }
    cached_recount(need->device);
    account_unlock();
    return result;
}

#define INSTANTIATE(name, ...)                                 \
    struct need need;                                          \
    enum cu_result result = begin_instantiation(graph, &need); \
    if (result == CU_OK)                                       \
        result = driver.name(exec, graph, __VA_ARGS__);        \
    return end_instantiation(&need, result, exec)

enum cu_result cuGraphInstantiate(struct cu_graph_exec **exec, struct cu_graph *graph,
                                  struct cu_graph_node **bad_node, char *log, size_t log_bytes)
{
    INSTANTIATE(cuGraphInstantiate, bad_node, log, log_bytes);
}

enum cu_result cuGraphInstantiate_v2(struct cu_graph_exec **exec, struct cu_graph *graph,
                                     struct cu_graph_node **bad_node, char *log, size_t log_bytes)
{
    INSTANTIATE(cuGraphInstantiate_v2, bad_node, log, log_bytes);
}

enum cu_result cuGraphInstantiateWithFlags(struct cu_graph_exec **exec, struct cu_graph *graph,
                                           uint64_t flags)
{
    INSTANTIATE(cuGraphInstantiateWithFlags, flags);
}

enum cu_result cuGraphInstantiateWithParams(struct cu_graph_exec **exec, struct cu_graph *graph,
                                            void *options)
{
    INSTANTIATE(cuGraphInstantiateWithParams, options);
}

enum cu_result cuGraphInstantiateWithParams_ptsz(struct cu_graph_exec **exec,
                                                 struct cu_graph *graph, void *options)
{
    INSTANTIATE(cuGraphInstantiateWithParams_ptsz, options);
}

/* The next recount lowers the charge, once the driver has let the memory go. */
enum cu_result cuGraphExecDestroy(struct cu_graph_exec *exec)
{
    if (device_any_known()) {
        account_lock();
        free(map_remove(&needs, (uintptr_t)exec));
        account_unlock();
    }
    return driver.cuGraphExecDestroy(exec);
}
